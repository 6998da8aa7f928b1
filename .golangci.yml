version: "2"
run:
  build-tags: [realtools]
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      allow-unused: true # staticcheck does not always see what other modules deprecate
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
