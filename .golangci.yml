version: "2"

run:
  build-tags: [e2e, live]
  tests: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
    - usetesting
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # The layout of docs/architecture.md, from its top to its foot. An import must pass every rule that covers its file.
    # A name that ends in $ is one package, and any other is a prefix. Test files may import upwards.
    depguard:
      rules:
        main:
          list-mode: lax
          files:
            - "${base-path}/cmd/tailrace/**"
            - "!$test"
          allow: [
            tailrace/cmd/internal/, tailrace/applier$, tailrace/destinations, tailrace/dlq$, tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: &upwards
            - {pkg: tailrace/, desc: imports go only down the layout in docs/architecture.md}
        commands:
          list-mode: lax
          files:
            - "${base-path}/cmd/internal/**"
            - "!$test"
          allow: [
            tailrace/cmd/internal/, tailrace/applier$, tailrace/destinations$, tailrace/dlq$, tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        applier:
          list-mode: lax
          files:
            - "${base-path}/applier/*.go"
            - "!$test"
          allow: [
            tailrace/applier/internal/, tailrace/destinations$, tailrace/dlq$, tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        consumer:
          list-mode: lax
          files:
            - "${base-path}/applier/internal/consumer/**"
            - "!$test"
          allow: [
            tailrace/applier/internal/barrier$, tailrace/applier/internal/control$,
            tailrace/applier/internal/replay$, tailrace/applier/internal/preflight$,
            tailrace/applier/internal/tablewriter$, tailrace/applier/internal/events$,
            tailrace/destinations$, tailrace/dlq$, tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        barrier:
          list-mode: lax
          files:
            - "${base-path}/applier/internal/barrier/**"
            - "!$test"
          allow: [tailrace/internal/kafkaconn$]
          deny: *upwards
        replay:
          list-mode: lax
          files:
            - "${base-path}/applier/internal/replay/**"
            - "!$test"
          allow: [
            tailrace/applier/internal/preflight$, tailrace/applier/internal/tablewriter$,
            tailrace/applier/internal/events$,
            tailrace/destinations$, tailrace/dlq$, tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        preflight:
          list-mode: lax
          files:
            - "${base-path}/applier/internal/preflight/**"
            - "!$test"
          allow: [
            tailrace/applier/internal/control$,
            tailrace/applier/internal/tablewriter$, tailrace/applier/internal/events$,
            tailrace/destinations$, tailrace/dlq$, tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        progress:
          list-mode: lax
          files:
            - "${base-path}/applier/internal/progress/**"
            - "!$test"
          allow: [tailrace/destinations$, tailrace/internal/, tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$]
          deny: *upwards
        control:
          list-mode: lax
          files:
            - "${base-path}/applier/internal/control/**"
            - "!$test"
          allow: [tailrace/applier/internal/events$, tailrace/internal/, tailrace/cdc$, tailrace/config$, tailrace/schemaevo$]
          deny: *upwards
        tablewriter:
          list-mode: lax
          files:
            - "${base-path}/applier/internal/tablewriter/**"
            - "!$test"
          allow: [
            tailrace/applier/internal/events$,
            tailrace/destinations$, tailrace/dlq$, tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        events:
          list-mode: lax
          files:
            - "${base-path}/applier/internal/events/**"
            - "!$test"
          allow: [
            tailrace/destinations$, tailrace/dlq$, tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        dlq:
          list-mode: lax
          files:
            - "${base-path}/dlq/**"
            - "!$test"
          allow: [
            tailrace/dlq/internal/, tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        destinations:
          list-mode: lax
          files:
            - "${base-path}/destinations/**"
            - "!$test"
          allow: [
            tailrace/destinations$, tailrace/destinations/internal/, tailrace/destinations/snowflake/internal/, tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        # The optional interfaces of destinations that are not public.
        optional-interfaces:
          list-mode: lax
          files:
            - "${base-path}/internal/{compute,dependents,heldfile,sqlname,rowoffsets,stream,tablesize,versions}/**"
            - "!$test"
          allow: [tailrace/destinations$, tailrace/cdc$, tailrace/schemaevo$, tailrace/typing$]
          deny: *upwards
        # These may import each other, and the pure helpers below.
        plumbing:
          list-mode: lax
          files:
            - "${base-path}/internal/{clientauth,decode,kafkaconn,metrics,retry}/**"
            - "!$test"
          allow: [
            tailrace/internal/,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        pure-helpers:
          list-mode: lax
          files:
            - "${base-path}/internal/{cases,keystate,lastgood,lineage,naming,rebuild,remedy,snapshots}/**"
            - "!$test"
          allow: [
            tailrace/internal/remedy$,
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$,
          ]
          deny: *upwards
        watermark:
          list-mode: lax
          files:
            - "${base-path}/internal/watermark/**"
            - "!$test"
          deny: *upwards
        cost:
          list-mode: lax
          files:
            - "${base-path}/internal/cost/**"
            - "!$test"
          allow: [tailrace/internal/compute$, tailrace/internal/tablesize$, tailrace/config$]
          deny: *upwards
        pure:
          list-mode: lax
          files:
            - "${base-path}/{cdc,config,schemaevo,typing,internal/tablelayout}/**"
            - "!$test"
          allow: [
            tailrace/cdc$, tailrace/config$, tailrace/schemaevo$, tailrace/typing$, tailrace/internal/lastgood$, tailrace/internal/remedy$,
            tailrace/internal/tablelayout$,
          ]
          deny: *upwards

        # A package that has no rule above can import nothing of this module until it gets one.
        unplaced:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!${base-path}/{cmd/tailrace,cmd/internal,dlq,destinations,cdc,config,schemaevo,typing,integration}/**"
            - "!${base-path}/applier/*.go"
            - "!${base-path}/applier/internal/{consumer,barrier,control,progress,replay,preflight,tablewriter,events}/**"
            - "!${base-path}/internal/{clientauth,decode,kafkaconn,metrics,watermark,lastgood,retry,keystate,lineage,naming,rebuild,remedy,snapshots,rowoffsets,stream,tablelayout,tablesize,versions,compute,dependents,heldfile,sqlname,cost,cases,conformance,golden,snowpipetest}/**"
          deny:
            - {pkg: tailrace/, desc: give this package a place in docs/architecture.md and a rule in .golangci.yml}

        no-test-support:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!${base-path}/{integration,internal/conformance,internal/golden,internal/snowpipetest,destinations/internal/encodebench}/**"
          deny:
            - {pkg: tailrace/destinations/internal/encodebench, desc: it is test support}
            - {pkg: tailrace/integration, desc: it is test support}
            - {pkg: tailrace/internal/conformance, desc: it is test support}
            - {pkg: tailrace/internal/golden, desc: it is test support}
            - {pkg: tailrace/internal/snowpipetest, desc: it is test support}
            - {pkg: testing, desc: it is test support}

        # kgo is here for its Record type.
        no-kafka-client:
          list-mode: strict
          files:
            - "${base-path}/applier/internal/{events,tablewriter}/**"
            - "!$test"
          allow: [$gostd, tailrace/, github.com/twmb/franz-go/pkg/kgo$, go.uber.org/zap]
          deny:
            - {pkg: database/sql, desc: rows are written through a Destination}
            - {pkg: net, desc: connections belong to the consumer and the destinations}
            - {pkg: os, desc: files and the environment belong to config}

        no-io:
          list-mode: strict
          files:
            - "${base-path}/{cdc,schemaevo,typing}/**"
            - "${base-path}/internal/{cases,cost,keystate,lineage,naming,rebuild,snapshots}/**"
            - "!$test"
          allow: [
            bytes, cmp, crypto/hmac, crypto/sha256, encoding, errors, fmt, hash, iter, maps, math, reflect, regexp,
            slices, sort, strconv, strings, time, unicode, github.com/agnivade/levenshtein$, github.com/go-faster/jx$, tailrace/,
          ]

        # config reads the environment and files. It uses net only to parse addresses.
        settings-only:
          list-mode: strict
          files:
            - "${base-path}/config/**"
            - "!$test"
          allow: [
            bytes, cmp, crypto/tls, crypto/x509, encoding, errors, fmt, io, iter, maps, math, net$, net/url, os$, path,
            regexp, slices, strconv, strings, sync, time, unicode,
            github.com/agnivade/levenshtein, github.com/youmark/pkcs8, go.yaml.in/yaml/v4, tailrace/,
          ]
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
