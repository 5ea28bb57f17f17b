version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - intrange
    - misspell
    - nilnesserr
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (*os.File).Close
    forbidigo:
      forbid:
        - { pattern: "^rapid\\.(Make)?Check$", msg: "property.Check has a fixed seed" }
    usetesting:
      os-mkdir-temp: false
    depguard:
      rules:
        fsm:
          files: ["**/fsm/**", "!$test"]
          deny:
            - { pkg: time, desc: time arrives inside entries }
            - { pkg: math/rand, desc: the state machine is deterministic }
            - { pkg: crypto/rand, desc: the state machine is deterministic }
            - { pkg: net, desc: the state machine does no I/O }
            - { pkg: os, desc: the state machine does no I/O }
        store:
          files: ["**/store/**", "!$test"]
          deny:
            - { pkg: github.com/raftmr/raftmr/coordinator, desc: imports run one way }
            - { pkg: github.com/raftmr/raftmr/worker, desc: imports run one way }
        coordinator:
          files: ["**/coordinator/**", "!$test"]
          deny:
            - { pkg: github.com/raftmr/raftmr/worker, desc: imports run one way }
            - { pkg: github.com/raftmr/raftmr/mr, desc: coordinators never touch users' data }
            - { pkg: github.com/raftmr/raftmr/internal/blob, desc: coordinators never touch users' data }
        worker:
          files: ["**/worker/**", "!$test"]
          deny:
            - { pkg: github.com/raftmr/raftmr/fsm, desc: imports run one way }
            - { pkg: github.com/raftmr/raftmr/store, desc: imports run one way }
        below-client:
          files: ["**/coordinator/**", "**/fsm/**", "**/store/**", "**/worker/**", "${base-path}/internal/**", "!$test"]
          deny:
            - { pkg: github.com/raftmr/raftmr/client, desc: imports run one way }
            - { pkg: github.com/raftmr/raftmr/cmd, desc: imports run one way }
        client:
          files: ["${base-path}/client/**", "!$test"]
          deny:
            - { pkg: github.com/raftmr/raftmr/cmd, desc: imports run one way }
            - { pkg: github.com/spf13, desc: flags are parsed in cmd }
        commands:
          files: ["**/cmd/raftmr/*.go", "**/cmd/internal/hadoop/**", "!$test"]
          deny:
            - { pkg: github.com/raftmr/raftmr/internal/input, desc: a command describes a job only as a client.Spec }
            - { pkg: github.com/raftmr/raftmr/internal/manifest, desc: a command describes a job only as a client.Spec }
            - { pkg: github.com/raftmr/raftmr/internal/bundle, desc: a command describes a job only as a client.Spec }
            - { pkg: github.com/raftmr/raftmr/internal/staging, desc: a command describes a job only as a client.Spec }
        mr:
          files: ["**/mr/**", "**/flow/*.go", "**/internal/pipeline/**", "**/internal/engine/**", "**/internal/taskproto/**", "**/internal/shuffle/*.go", "**/internal/tempfile/**", "**/internal/clip/**", "**/internal/fingerprint/**", "**/internal/format/**", "!**/internal/format/parquet/**", "!**/internal/format/formattest/**", "**/internal/id/**", "**/internal/pipe/**", "**/internal/plan/**", "**/internal/rows/*.go", "**/internal/rows/jsonvalue/**", "**/internal/rows/rowtype/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/raftmr/raftmr/mr
            - github.com/raftmr/raftmr/internal/clip
            - github.com/raftmr/raftmr/internal/engine
            - github.com/raftmr/raftmr/internal/fingerprint
            - github.com/raftmr/raftmr/internal/format
            - github.com/raftmr/raftmr/internal/id
            - github.com/raftmr/raftmr/internal/pipe
            - github.com/raftmr/raftmr/internal/pipeline
            - github.com/raftmr/raftmr/internal/plan
            - github.com/raftmr/raftmr/internal/rows$
            - github.com/raftmr/raftmr/internal/rows/jsonvalue
            - github.com/raftmr/raftmr/internal/rows/rowtype
            - github.com/raftmr/raftmr/internal/shuffle$
            - github.com/raftmr/raftmr/internal/tempfile
            - github.com/raftmr/raftmr/internal/taskproto
  exclusions:
    generated: strict
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
