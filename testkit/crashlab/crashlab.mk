# Both need root, FUSE, loop devices, e2fsprogs, xfsprogs and btrfs-progs. See README.md in this folder.
.PHONY: crashlab crashlab-short

bin/crashlab: FORCE
	cd testkit/crashlab && $(GO) build -o ../../$@ .

crashlab: bin/crashlab
	bin/crashlab $(CRASHLAB_FLAGS)

# The tests show that the lab catches a dropped barrier, and that it leaves nothing behind.
crashlab-short: bin/crashlab
	cd testkit/crashlab && $(GO) test -count=1 .
	bin/crashlab --states 100 $(CRASHLAB_FLAGS)
