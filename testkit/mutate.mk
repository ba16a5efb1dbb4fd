# Mutation testing changes one operator at a time and expects the package's own tests to fail.
# It lists the changes that lived, timed out or were not covered. Go's coverage leaves out
# constants and the conditions of a case, so those always show as not covered, and gremlins
# counts a change that does not compile as killed.
GREMLINS := github.com/go-gremlins/gremlins/cmd/gremlins@v0.6.0
MUTATE_PACKAGES ?= ./names ./format ./core/internal/executor

# The timeout is a multiple of one run of the tests, so that run must not come from the cache.
MUTATE_PATIENCE ?= 20

.PHONY: mutate
mutate: ## mutation testing of names, format and the executor (some minutes)
	for package in $(MUTATE_PACKAGES); do \
		GOFLAGS='-count=1 -vet=off' RAPID_SHRINKTIME=0s RAPID_NOFAILFILE=true \
		nice go run $(GREMLINS) unleash --workers 1 --timeout-coefficient $(MUTATE_PATIENCE) --output-statuses lct \
			--invert-logical --invert-bitwise --invert-bwassign --invert-assignments \
			--invert-loopctrl --remove-self-assignments $$package || exit; \
	done
