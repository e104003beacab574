"""Well-known libraries, and the Debian packages that have them."""

from dataclasses import dataclass

_DEBIAN = {
    "absl": "libabsl-dev", "benchmark": "libbenchmark-dev", "boost": "libboost-all-dev",
    "bzip2": "libbz2-dev", "catch2": "catch2 libcatch2-dev", "check": "check",
    "cmocka": "libcmocka-dev", "cppunit": "libcppunit-dev", "curl": "libcurl4-openssl-dev",
    "curses": "libncurses-dev", "doctest": "doctest-dev", "eigen3": "libeigen3-dev",
    "expat": "libexpat1-dev", "fmt": "libfmt-dev", "freetype": "libfreetype-dev",
    "gflags": "libgflags-dev", "glib-2.0": "libglib2.0-dev", "glog": "libgoogle-glog-dev",
    "gmock": "libgmock-dev", "gmp": "libgmp-dev", "gsl": "libgsl-dev",
    "gtest": "libgtest-dev libgmock-dev", "icu": "libicu-dev", "jpeg": "libjpeg-dev",
    "jsoncpp": "libjsoncpp-dev", "libcurl": "libcurl4-openssl-dev", "liblzma": "liblzma-dev",
    "libuv": "libuv1-dev", "libxml-2.0": "libxml2-dev", "libxml2": "libxml2-dev",
    "lz4": "liblz4-dev", "nlohmann_json": "nlohmann-json3-dev", "openssl": "libssl-dev",
    "pkgconfig": "pkg-config", "png": "libpng-dev", "protobuf": "libprotobuf-dev protobuf-compiler",
    "re2": "libre2-dev", "spdlog": "libspdlog-dev", "sqlite3": "libsqlite3-dev",
    "tbb": "libtbb-dev", "tiff": "libtiff-dev", "yaml-cpp": "libyaml-cpp-dev",
    "zlib": "zlib1g-dev", "zstd": "libzstd-dev", "bison": "bison", "flex": "flex",
}  # fmt: skip
_OTHER_NAMES = {"googletest": "GTest", "gtest": "GTest", "json": "nlohmann_json"}
_BY_SOURCE = ("Catch2", "doctest", "fmt", "benchmark", "nlohmann_json", "spdlog")
_GOOGLETEST = ("gtest", "gtest_main", "gmock", "gmock_main")


@dataclass(frozen=True)
class StandIn:
    """An installed package in the place of a library's sources."""

    package: str
    """As find_package names it."""

    @property
    def script(self) -> bytes:
        """A CMakeLists.txt that offers the targets which the sources would."""
        short = _GOOGLETEST if self.package == "GTest" else (self.package,)
        return f"""\
# Stands in for the sources of {self.package}. GLOBAL takes CMake 3.24.
find_package({self.package} CONFIG REQUIRED GLOBAL BYPASS_PROVIDER NO_CMAKE_PACKAGE_REGISTRY
  NO_DEFAULT_PATH PATHS /usr /usr/local)
foreach(name {" ".join(short)})
  if(TARGET {self.package}::${{name}} AND NOT TARGET ${{name}})
    add_library(${{name}} INTERFACE)
    target_link_libraries(${{name}} INTERFACE {self.package}::${{name}})
  endif()
endforeach()
""".encode()


def debian_packages(library: str) -> list[str]:
    return _DEBIAN.get(library.lower(), "").split()


def stand_in(name: str) -> StandIn | None:
    """`name` is that of a FetchContent dependency or of a repository."""
    known = _OTHER_NAMES | {package.lower(): package for package in _BY_SOURCE}
    return StandIn(known[name.lower()]) if name.lower() in known else None
