version: "2"

run:
  build-tags: [install]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilerr
    - revive
    - sqlclosecheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions: # Closing what was only read.
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (*os.File).Close
        - (*database/sql.Stmt).Close
        - (*github.com/jmoiron/sqlx.NamedStmt).Close
    # The layers: each may import only those below it. Tests may import any.
    depguard:
      rules:
        core:
          files: ["**/internal/core/**", "!$test"]
          deny:
            - pkg: github.com/toolwicket/toolwicket/internal/state
            - pkg: github.com/toolwicket/toolwicket/internal/outbound
            - pkg: github.com/toolwicket/toolwicket/internal/work
            - pkg: github.com/toolwicket/toolwicket/internal/face
            - pkg: os$
              desc: core does no I/O
        state:
          files: ["**/internal/state/**", "!$test"]
          deny:
            - pkg: github.com/toolwicket/toolwicket/internal/outbound
            - pkg: github.com/toolwicket/toolwicket/internal/work
            - pkg: github.com/toolwicket/toolwicket/internal/face
        outbound:
          files: ["**/internal/outbound/**", "!$test"]
          deny:
            - pkg: github.com/toolwicket/toolwicket/internal/work
            - pkg: github.com/toolwicket/toolwicket/internal/face
        work:
          files: ["**/internal/work/**", "!$test"]
          deny:
            - pkg: github.com/toolwicket/toolwicket/internal/face
        product:
          files: ["**/internal/**", "**/cmd/**", "!**/bench/**", "!$test"]
          deny:
            - pkg: github.com/modelcontextprotocol/go-sdk/mcp
              desc: its types round large integers and drop unknown fields
  exclusions:
    warn-unused: true
    rules:
      - path: '_test\.go$|^test/|test/[^/]+\.go$'
        linters: [gosec] # Tests hold made-up secrets, and run programs.
      - path: ^test/bridge/
        linters: [staticcheck]
        text: feature is deprecated as of protocol version # Older clients still use these features.

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/toolwicket]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
