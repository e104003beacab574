"""The Dockerfile of an environment: what the Docker back end builds, and what exports extend."""

import re
import shlex

from stress_stack.domain.errors import InputError, SetupError
from stress_stack.sandbox import process_setup
from stress_stack.sandbox.install_credentials import CA_BUNDLE, CA_VARIABLES, IndexAccess
from stress_stack.sandbox.process import DOWNLOADS, ENVIRONMENT, OUTPUTS, RECIPE, TREE

RECIPE_FOLDER = "recipe"
STAGE = "environment"

# Linux allows a variable 128 KiB, and a whole system's bundle is larger.
_CA_ARGUMENTS = ("CA_BUNDLE", "CA_BUNDLE_2", "CA_BUNDLE_3", "CA_BUNDLE_4")
_ARGUMENT_BYTES = 120_000
_IMAGE = re.compile(r"[A-Za-z0-9\[][A-Za-z0-9._:/@\[\]-]*")
_FOLDER = re.compile(r"[\w.][\w./-]*", re.ASCII)
_TRUST = CA_BUNDLE.rpartition("/")[0]
_LEFT_BEHIND = (
    *(RECIPE, DOWNLOADS, _TRUST, process_setup.HOME),
    *("/root/.cache", "/tmp", "/var/tmp", "/var/log"),
    *("/var/cache/apt", "/var/lib/apt/lists", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"),
    *("/dev", "/proc", "/run", "/sys", "/.dockerenv"),
)

_TEXT = """\
FROM {image} AS toolchain
USER root
RUN echo '{account}' >> /etc/passwd \\
 && echo '{group}' >> /etc/group \\
 && mkdir -p {writable} \\
 && chmod 777 {writable}
ENV PATH={programs}:$PATH \\
    {variables}
# A login shell reads /etc/profile, which sets another PATH.
RUN mkdir -p /etc/profile.d \\
 && echo "export PATH='$PATH'\\${{PATH:+:\\$PATH}}" > {profile} \\
 && chmod 644 {profile}

# Behind a proxy:   --build-arg CA_BUNDLE="$(cat company.pem)"
# A private index:  --build-arg INSTALL_VARIABLES="PIP_INDEX_URL=... UV_DEFAULT_INDEX=..."
# The image gets this stage's changes to files, without its certificates, credentials and caches.
FROM toolchain AS install
ARG CA_BUNDLE
{more_arguments}
ARG INSTALL_VARIABLES
COPY {folder} {recipe}
RUN set -e; umask 022; touch -d '1 second ago' /tmp/.start; \\
    list() {{ \\
      cd /; find . -xdev -regextype posix-extended -regex \\
        '\\.({left_behind})' \\
        -prune -o "$@" -print0 | sort -z; \\
    }}; \\
    list > /tmp/.before; \\
    mkdir -p {environment} {downloads} {trust}; \\
    printenv {ca_arguments} \\
      | sed -n '/-BEGIN CERTIFICATE-/,/-END CERTIFICATE-/p' > {bundle}; \\
    if [ -s {bundle} ]; then \\
      cat /etc/ssl/certs/ca-certificates.crt >> {bundle} 2>/dev/null || true; \\
      echo 'Acquire::https::CaInfo "{bundle}";' > {trust}/apt.conf; \\
      export APT_CONFIG={trust}/apt.conf; \\
      for name in {ca_variables}; \\
      do export $name={bundle}; done; \\
    fi; \\
    set -a; eval "$(printenv INSTALL_VARIABLES)"; set +a; \\
    unset {ca_arguments} INSTALL_VARIABLES; \\
    cd {recipe}; \\
    PATH=$PATH:/usr/sbin:/sbin DEBIAN_FRONTEND=noninteractive sh -e {recipe}/tools.sh; \\
    sh -e {recipe}/install.sh; \\
    chmod -R a+rX,go-w {environment}; \\
    list > /tmp/.after; \\
    comm -z -23 /tmp/.before /tmp/.after > /tmp/.removed; \\
    (list -cnewer /tmp/.start; comm -z -13 /tmp/.before /tmp/.after) | sort -zu > /tmp/.changed; \\
    tar -cf /tmp/.changed.tar -C / --no-recursion --null -T /tmp/.changed; \\
    mkdir /tmp/.installed; tar -xpf /tmp/.changed.tar -C /tmp/.installed; \\
    rm -rf /tmp/.changed.tar {trust} {downloads}

FROM toolchain AS {stage}
COPY --from=install /tmp/.removed /tmp/.removed
RUN cd / && xargs -0 rm -rf < /tmp/.removed && rm /tmp/.removed
COPY --from=install /tmp/.installed /
WORKDIR {tree}
"""


def check_image(image: str) -> None:
    if not _IMAGE.fullmatch(image):
        raise InputError(f"{image!r} is not an image's name.", "Give one like python:3.12-slim.")


def environment_dockerfile(image: str, recipe_folder: str = RECIPE_FOLDER) -> str:
    """`recipe_folder` is where the build's context holds the recipe's files.

    The last stage is STAGE. Its user is root; the back end runs processes as `inside.USER`.
    """
    check_image(image)
    if not _FOLDER.fullmatch(recipe_folder):
        raise InputError(f"A Dockerfile can't copy from the folder {recipe_folder!r}.")
    return _TEXT.format(
        image=image,
        account=process_setup.ACCOUNT,
        group=process_setup.GROUP,
        writable=f"{process_setup.HOME} {TREE} {OUTPUTS}",
        profile="/etc/profile.d/zz-environment.sh",
        programs=":".join(process_setup.OWN_PROGRAMS),
        variables=" ".join(f"{name}={value}" for name, value in process_setup.FIXED_VARIABLES),
        more_arguments="\n".join(f"ARG {name}" for name in _CA_ARGUMENTS[1:]),
        ca_arguments=" ".join(_CA_ARGUMENTS),
        ca_variables=" ".join(CA_VARIABLES),
        left_behind="|".join(_LEFT_BEHIND),
        folder=recipe_folder,
        recipe=RECIPE,
        environment=ENVIRONMENT,
        downloads=DOWNLOADS,
        trust=_TRUST,
        bundle=CA_BUNDLE,
        stage=STAGE,
        tree=TREE,
    )


def build_arguments(access: IndexAccess) -> dict[str, str]:
    """Arguments, not files: a later `COPY .` would take files of the context into the image."""
    parts = [""]
    for certificate in access.certificates:
        if len(parts[-1]) + len(certificate) > _ARGUMENT_BYTES:
            parts.append("")
        parts[-1] += certificate.decode()
    if len(parts) > len(_CA_ARGUMENTS):
        raise SetupError(
            "The CA bundle is too large for a Docker build.",
            "Name a file with only the certificates that the base image lacks.",
        )
    arguments = dict(zip(_CA_ARGUMENTS, parts, strict=False))
    assignments = (f"{name}={shlex.quote(value)}" for name, value in access.variables)
    arguments["INSTALL_VARIABLES"] = " ".join(assignments)
    return {name: value for name, value in arguments.items() if value}
