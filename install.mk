.PHONY: install install-commands install-lib uninstall dist

SHARE := $(PREFIX)/share
# Each is the command that writes a file, and where the file goes.
GENERATED := man:man/man1/steadq.1 completion+bash:bash-completion/completions/steadq \
	completion+zsh:zsh/site-functions/_steadq completion+fish:fish/vendor_completions.d/steadq.fish
LIBRARY_LINKS := libsteadq.so libsteadq_capi.so
# The steadq that writes them has to run here, which a cross-compiled one does not.
HOST_STEADQ ?= $(BIN)/steadq

install: install-commands install-lib ## everything, under DESTDIR and PREFIX (/usr/local)

install-commands: build ## the same without the C library, so with no C compiler
	install -D -m 755 -t '$(DESTDIR)$(PREFIX)/bin' $(COMMANDS:%=$(BIN)/%)
	for item in $(GENERATED); do \
		$(HOST_STEADQ) $$(echo $${item%:*} | tr + ' ') > $(BIN)/generated && \
		install -D -m 644 $(BIN)/generated '$(DESTDIR)$(SHARE)'/$${item#*:} || exit; \
	done

install-lib: lib
	install -D -m 755 -t '$(DESTDIR)$(LIBDIR)' $(BIN)/libsteadq.so.1
	for link in $(LIBRARY_LINKS); do ln -sf libsteadq.so.1 '$(DESTDIR)$(LIBDIR)'/$$link || exit; done
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include' capi/steadq.h
	sed -e 's|@VERSION@|$(VERSION)|' \
		-e "s|@INCLUDEDIR@|$$(realpath -ms --relative-to='$(LIBDIR)/pkgconfig' '$(PREFIX)/include')|" \
		capi/steadq.pc.in > $(BIN)/steadq.pc
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)/pkgconfig' $(BIN)/steadq.pc
	@[ -n '$(DESTDIR)' ] || echo 'If $(LIBDIR) is a system directory, run ldconfig. If not, add it to LD_LIBRARY_PATH.'

uninstall: ## remove what install put there
	for command in $(COMMANDS); do rm -f '$(DESTDIR)$(PREFIX)/bin'/$$command; done
	for item in $(GENERATED); do rm -f '$(DESTDIR)$(SHARE)'/$${item#*:}; done
	for file in libsteadq.so.1 $(LIBRARY_LINKS) pkgconfig/steadq.pc; do rm -f '$(DESTDIR)$(LIBDIR)'/$$file; done
	rm -f '$(DESTDIR)$(PREFIX)/include/steadq.h'

DIST ?= dist
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 0)
HOST_ARCH = $(shell $(GO) env GOHOSTARCH)

# $(call pack,NAME) turns the folder NAME into an archive that depends only on its contents.
pack = cp LICENSE NOTICE README.md $(DIST)/$1 && \
	tar -C $(DIST) --format=gnu --sort=name --mtime=@$(SOURCE_DATE_EPOCH) --owner=0 --group=0 --numeric-owner \
		--mode=u=rwX,go=rX --use-compress-program='gzip -n' -cf $(DIST)/$1.tar.gz $1 && rm -r $(DIST)/$1

dist: $(BIN)/steadq ## reproducible archives and their checksums, in dist/
	rm -f $(DIST)/steadq-*.tar.gz $(DIST)/libsteadq-*.tar.gz
	for arch in amd64 arm64; do \
		GOARCH=$$arch $(MAKE) install-commands BIN=$(BIN)/$$arch HOST_STEADQ=$< \
			PREFIX=/ DESTDIR=$(DIST)/steadq-$(VERSION)-linux-$$arch && \
		$(call pack,steadq-$(VERSION)-linux-$$arch) || exit; \
	done
	$(MAKE) install-lib PREFIX=/ DESTDIR=$(DIST)/libsteadq-$(VERSION)-linux-$(HOST_ARCH)
	$(call pack,libsteadq-$(VERSION)-linux-$(HOST_ARCH))
	cd $(DIST) && sha256sum *.tar.gz > SHA256SUMS
