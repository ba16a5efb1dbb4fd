.PHONY: test-browser
test-all: test-browser

# The test is a module of its own, so that only those who run it fetch its browser driver.
test-browser: ## click through the dashboard; needs chromium on PATH
ifeq ($(shell command -v chromium),)
	@echo 'The browser test is skipped: chromium is not on PATH.'
else
	$(MAKE) -s build
	cd testkit/browser && $(GO) test -count=1 . -args -bin '$(abspath $(BIN))' $(BROWSER_FLAGS)
endif
