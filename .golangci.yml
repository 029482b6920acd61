version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point one way: web > handlers > views, provision > fleet > db, gcp > job, access > plan > collect.
      # Tests, and the packages that exist for them, may import anything.
      rules:
        sandbox-is-for-wiring:
          files: ["$all", "!$test", "!**/*test/*.go", "!**/cmd/server/**", "!**/internal/sandbox/**", "!**/e2e/**"]
          deny:
            - { pkg: drover/internal/sandbox, desc: only cmd/server and tests may know that the cloud is simulated }
        one-way-to-google:
          files: ["$all", "!$test", "!**/internal/gcp/**"]
          deny:
            - { pkg: cloud.google.com/go/compute/apiv1$, desc: only internal/gcp talks to Google }
            - { pkg: cloud.google.com/go/container/apiv1$, desc: only internal/gcp talks to Google }
            - { pkg: google.golang.org/api, desc: only internal/gcp talks to Google }
        sandbox:
          files: ["**/internal/sandbox/**", "!$test", "!**/*test/*.go"]
          list-mode: lax
          allow: [drover/internal/sandbox, drover/internal/plan/catalog]
          deny:
            - { pkg: drover/, desc: the sandbox shares no logic with what it tests }
        plan:
          files: ["**/internal/plan/**", "!$test", "!**/*test/*.go"]
          list-mode: lax
          allow: [drover/internal/plan, drover/internal/collect]
          deny:
            - { pkg: drover/, desc: plan stands on collect alone }
            - { pkg: net/http, desc: plan does no I/O }
            - { pkg: database/sql, desc: plan does no I/O }
        job-and-access:
          files: ["**/internal/job/**", "**/internal/access/**", "!$test"]
          list-mode: lax
          allow: [drover/internal/plan, drover/internal/collect]
          deny:
            - { pkg: drover/, desc: job and access stand on plan and collect alone }
        health:
          files: ["**/internal/health/**", "!$test"]
          list-mode: lax
          allow: [drover/internal/plan, drover/internal/collect]
          deny:
            - { pkg: drover/, desc: health stands on plan and collect alone }
            - { pkg: net/http, desc: health does no I/O }
        db-and-gcp:
          files: ["**/db/**", "**/internal/gcp/**", "!$test", "!**/*test/*.go"]
          list-mode: lax
          allow: [drover/internal/plan, drover/internal/job, drover/internal/access, drover/internal/inflight, drover/internal/parallel, drover/internal/collect]
          deny:
            - { pkg: drover/, desc: "db and gcp stand on job, access, plan, inflight, parallel and collect alone" }
        fleet:
          files: ["**/internal/fleet/**", "!$test", "!**/*test/*.go"]
          list-mode: lax
          allow: [drover/internal, drover/db]
          deny:
            - { pkg: drover/, desc: fleet lies below provision and the pages }
        provision:
          files: ["**/provision/**", "!$test", "!**/*test/*.go"]
          list-mode: lax
          allow: [drover/internal, drover/db, drover/provision]
          deny:
            - { pkg: drover/, desc: use cases know nothing of HTTP or pages }
        kinds-are-behind-the-interface:
          files: ["**/provision/*/*.go", "!$test"]
          deny:
            - { pkg: drover/provision/kind/, desc: only provision's registry names a kind's package }
        views:
          files: ["**/views/**", "!$test"]
          list-mode: lax
          allow: [drover/internal, drover/db, drover/views, drover/static]
          deny:
            - { pkg: drover/, desc: views draw what they are given }
        handlers:
          files: ["**/handlers/**", "!$test"]
          deny:
            - { pkg: drover/web, desc: "web mounts the handlers, not the other way round" }
  exclusions:
    presets: [std-error-handling]
    paths: [_templ\.go$]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [drover]
  exclusions:
    paths: [_templ\.go$]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
