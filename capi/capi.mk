.PHONY: lib
lib: ## the C library, in bin/
	mkdir -p $(BIN)
	CGO_ENABLED=1 $(GO) build -trimpath -buildvcs=false -buildmode=c-shared -o $(BIN)/libsteadq.so.1 \
		-ldflags '-s -buildid= -extldflags "-Wl,-soname,libsteadq.so.1 -Wl,--version-script=$(CURDIR)/capi/exports.map -Wl,--build-id=none"' ./capi
	rm -f $(BIN)/libsteadq.so.h
	ln -sf libsteadq.so.1 $(BIN)/libsteadq.so
	ln -sf libsteadq.so.1 $(BIN)/libsteadq_capi.so
