.PHONY: docs-cli
docs-cli: ## Regenerate the command reference in docs/cli.md
	go test ./cmd/steadq -count=1 -run TestReferenceHasEveryCommandAndFlag -write-reference
