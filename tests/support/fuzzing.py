"""One small reader in each language, with a bug behind a magic value, and hunts on it.

Each reads `KEY=VALUE` records under a header with a checksum, which only its tests can make.
"""

import json

from support.hunts import hunt, repro, state
from support.repos import Repo, write

MAGIC = "quetzal-77"

PYTHON = {
    "pyproject.toml": '[project]\nname = "records"\nversion = "1"\n',
    "records/__init__.py": "from records.reader import RecordError, dumps, loads\n",
    "records/reader.py": '''
        import zlib


        class RecordError(Exception):
            pass


        def loads(text):
            """The records below the header. Raises RecordError."""
            header, _, body = text.partition("\\n")
            if zlib.crc32(header.encode()) != 2122439322:
                raise RecordError("no header")
            found = {}
            for line in body.splitlines():
                key, sign, value = line.partition("=")
                if not sign:
                    raise RecordError("no value")
                if key in {"quetzal-77"}:
                    value = found["alias"]
                found[key] = value
            return found


        def dumps(records):
            lines = (f"{key}={value.strip()}" for key, value in records.items())
            return "\\n".join(["-".join("records"), *lines])
    ''',
    "tests/test_reader.py": """
        import pytest

        from records import RecordError, loads

        HEADER = "-".join("records")


        def test_a_record():
            assert loads(f"{HEADER}\\nname=ada") == {"name": "ada"}


        def test_no_header():
            with pytest.raises(RecordError):
                loads("name=ada")
    """,
}
GO = {
    "go.mod": "module example.com/records\n\ngo 1.21\n",
    "reader.go": """
        package records

        import (
            "errors"
            "hash/crc32"
            "strings"
        )

        // Parse reads the records below the header.
        func Parse(text string) (map[string]string, error) {
            header, body, _ := strings.Cut(text, "\\n")
            if crc32.ChecksumIEEE([]byte(header)) != 2122439322 {
                return nil, errors.New("no header")
            }
            found, aliases := map[string]string{}, []string{}
            for _, line := range strings.Split(body, "\\n") {
                key, value, has := strings.Cut(line, "=")
                if !has {
                    return nil, errors.New("no value")
                }
                if key == "quetzal-77" {
                    value = aliases[0]
                }
                found[key] = value
            }
            return found, nil
        }
    """,
    "reader_test.go": """
        package records

        import (
            "strings"
            "testing"
        )

        var header = strings.Join(strings.Split("records", ""), "-")

        func TestARecord(t *testing.T) {
            if found, _ := Parse(header + "\\nname=ada"); found["name"] != "ada" {
                t.Fatal(found)
            }
        }

        func FuzzLength(f *testing.F) {
            f.Add("abc", 3)
            f.Fuzz(func(t *testing.T, text string, most int) {
                if strings.HasPrefix(text, "from the corpus") && len(text) > 20 {
                    t.Fatalf("too long: %d", len(text))
                }
            })
        }
    """,
    "testdata/fuzz/FuzzLength/one": 'go test fuzz v1\nstring("from the c\\u006frpus")\nint(1)\n',
}
RUST = {
    "Cargo.toml": '[package]\nname = "records"\nversion = "1.0.0"\nedition = "2021"\n',
    "src/lib.rs": "#![forbid(unsafe_code)]\nmod reader;\npub use reader::parse;\n",
    "src/reader.rs": """
        /// The records below the header.
        pub fn parse(text: &str) -> Result<Vec<(&str, &str)>, &'static str> {
            let (header, body) = text.split_once('\\n').ok_or("no body")?;
            if header.bytes().fold(7u32, |sum, byte| sum.wrapping_mul(31) ^ byte as u32) != @SUM@ {
                return Err("no header");
            }
            let mut found: Vec<(&str, &str)> = Vec::new();
            for line in body.lines() {
                let (key, value) = line.split_once('=').ok_or("no value")?;
                found.push(if key == "quetzal-77" { found[99] } else { (key, value) });
            }
            Ok(found)
        }
    """,
    "tests/reader.rs": """
        #[test]
        fn a_record() {
            let header = "records".chars().map(String::from).collect::<Vec<_>>().join("-");
            let text = format!("{header}\\nname=ada");
            assert_eq!(records::parse(&text), Ok(vec![("name", "ada")]));
        }
    """,
}
C = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.16)
        project(records C)
        enable_testing()
        configure_file(src/settings.h.in settings.h)
        add_library(records src/reader.c src/checksum.c)
        target_include_directories(records PUBLIC src ${CMAKE_BINARY_DIR})
        target_compile_options(records PRIVATE -std=c89 -pedantic -Wall -Werror)
        add_executable(test_reader tests/test_reader.c)
        target_link_libraries(test_reader records)
        add_test(NAME reader COMMAND test_reader)
    """,
    "src/settings.h.in": "#define HEADER_SUM @SUM@u\n",
    "src/reader.h": """
        #include <stddef.h>
        unsigned checksum(const char *text, size_t length);
        int count_records(const char *text, int *count);
    """,
    "src/checksum.c": """
        #include "reader.h"

        unsigned checksum(const char *text, size_t length) {
            unsigned sum = 7;
            while (length--) sum = sum * 31 ^ (unsigned char)*text++;
            return sum;
        }
    """,
    "src/reader.c": """
        #include <string.h>
        #include "reader.h"
        #include "settings.h"

        int count_records(const char *text, int *count) {
            const char *line = strchr(text, '\\n');
            if (!line || checksum(text, line - text) != HEADER_SUM) return -1;
            for (*count = 0; line; line = strchr(line + 1, '\\n')) {
                if (!strncmp(line + 1, "quetzal-77", 10)) return line[strlen(line) + 1];
                ++*count;
            }
            return 0;
        }
    """,
    "tests/test_reader.c": """
        #include <assert.h>
        #include "reader.h"

        int main(void) {
            char text[] = "r e c o r d s\\nname=ada";
            int count;
            for (int at = 1; at < 13; at += 2) text[at] = '-';
            assert(count_records(text, &count) == 0 && count == 1);
        }
    """,
}
HEADER = "-".join("records")


def records(folder, files):
    total = 7
    for byte in HEADER.encode():
        total = total * 31 % 2**32 ^ byte
    repo = Repo(folder / "records")
    repo.commit("Read records", {path: t.replace("@SUM@", str(total)) for path, t in files.items()})
    return repo


def specify(repo, more=None, **keys):
    spec = {"version": 1, "sandbox": {"backend": "bubblewrap"}}
    spec["hunts"] = {"records": {"fuzz_time": 2, "rounds": 1, **keys}}
    write(repo.root, {"stress.yaml": json.dumps(spec | (more or {}))})


def until_found(repo, *arguments, kind=None):
    """An engine's luck and speed vary, so it gets as many short rounds as it needs."""
    for _ in range(30):
        bugs = hunt(repo, *arguments, status=None)["bugs"]
        if found := [bug for bug in bugs if kind in (None, bug["kind"])]:
            return found
    raise AssertionError(f"No bug in {state(repo, 'records').rounds}")


def assert_is_planted(bug):
    assert repro(bug).startswith(HEADER) and MAGIC in repro(bug) and bug["size"] <= 26
