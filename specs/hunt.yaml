# Three hunts: a function alone, a Python parser against another, and a C program under a sanitizer.
version: 1

hunts:
  settings:
    call: mypkg.settings:loads    # fuzzed, from the inputs that its tests pass
    samples: [tests/data/*.cfg]
    round_trip: mypkg.settings:dumps

  parser:
    grammar: toml                 # shipped; or a Lark file, such as fuzz/config.lark
    call: mypkg.parser:loads      # gets the text
    expected: [mypkg.ParseError]  # right for mangled input, a finding for valid
    compare: tomllib:loads        # the two must give the same value
    weights: {comment: 0}         # 0 keeps a rule out of every input
    profiles:
      deep-nesting: {max_depth: 40, weights: {array: 5}}

  linker:
    generator: python3 fuzz/project.py {seed} {profile} {out}  # writes a folder
    profiles: {small: {}, broken: {mangle: 1}}  # its own names; `broken` may be refused
    build: make
    run: ./link {dir}
    expected: [1]                 # the exit status of a clean refusal
    patterns: [internal error]
    timeout: 2s
    seeds: 50
    variants:
      asan:
        every: 3                  # rounds
        build: make CFLAGS="-g -fsanitize=address,undefined"
    rules:
      - {match: unknown directive, fault: generator}
      - {match: AddressSanitizer, category: memory}

# With this role, each bug is fixed on a branch of its own. Both keys need `stress-stack trust`.
roles:
  implement: {harness: claude}
gate:
  verify: [make test]

stages:
  mine:
    sources: [history, excision, hunt]  # verified fixes become tasks
