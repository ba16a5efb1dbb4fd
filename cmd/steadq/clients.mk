.PHONY: test-python test-node
test-python: ## lint, pack, install and test the Python client; needs ruff, mypy and build
	cmd/steadq/clients/check python

test-node: ## likewise for the Node client
	cmd/steadq/clients/check node
