version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, unparam, nolintlint, lll]
  settings:
    lll:
      line-length: 120
      tab-width: 1
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
