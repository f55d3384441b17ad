PREFIX ?= /usr/local
DESTDIR ?=

# The runtime is linked in, so the executable starts quickly and needs no Swift where it is installed.
RELEASE := swift build -c release --static-swift-stdlib
TIDEMARK := .build/release/tidemark
CODE := Package.swift Sources Tests Benchmarks Examples/Pantry/Package.swift Examples/Pantry/Sources

.PHONY: build packages demo docs test test-tsan test-release-1 system-test soak fuzz lint format bench bench-fleet deb install uninstall clean

build: packages
	$(RELEASE) --product tidemark

packages:
	@scripts/install-packages

demo: build
	@scripts/demo $(TIDEMARK)

test: packages lint
	@scripts/install-packages curl git python3 python3-venv man-db zsh fish openssl fontconfig-config fonts-dejavu-core
	@scripts/server fetch
	scripts/check-imports
	swift build --build-tests --explicit-target-dependency-import-check error
	scripts/swift-api check .build/debug/Modules
	scripts/make-docs .build/debug/Modules .build/reference
	scripts/install .build/debug/tidemark .build/installed /usr
	swift test --skip-build
	scripts/api-test .build/debug/tidemark
	timeout 300 scripts/page-test .build/debug/tidemark .build/screenshots
	timeout 300 scripts/browse-test .build/debug/tidemark .build/screenshots

docs: packages
	swift build
	scripts/make-docs .build/debug/Modules .build/reference

system-test: deb
	@scripts/install-packages debootstrap git
	scripts/release-1 package .build/release-1-package
	scripts/system-test .build/tidemark_*.deb .build/release-1-package/tidemark_*.deb $(STORIES)

lint:
	swift format lint --strict --recursive --parallel $(CODE)

format:
	swift format --in-place --recursive --parallel $(CODE)

test-tsan: packages
	swift test --sanitize=thread --scratch-path .build/tsan --filter 'ConcurrencyTests|ExpensesProgram|ResultsTests|TransactionTests|BackgroundSaveTests'

test-release-1: packages
	release=$$(scripts/release-1) && TIDEMARK_RELEASE_1=$$release swift test --filter ReleaseOneTests

HISTORIES ?= 10000
FIRST_SEED ?= 1
KINDS ?= equals chain edits files field daemons

soak: packages
	$(RELEASE) --product tidemark-simulator
	for kind in $(KINDS); do .build/release/tidemark-simulator $$kind $(FIRST_SEED) $(HISTORIES) || exit; done

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= json import wire clock predicate rules push invitation companions texts files tables packed answers

fuzz: packages
	TIDEMARK_FUZZ=1 swift build -c release --sanitize=fuzzer --scratch-path .build/fuzz --product tidemark-fuzz
	scripts/fuzz .build/fuzz/release/tidemark-fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# BASELINE names a second build folder, whose figures this build may not be a tenth worse than.
bench: build
	$(RELEASE) --product tidemark-bench
	@scripts/install-packages python3 sqlite3 time faketime openssl
	@python3 -B Benchmarks/commands .build/release $(PARTS) $(if $(BASELINE),--baseline $(BASELINE))

bench-fleet: build
	$(RELEASE) --product tidemark-bench-fleet
	@scripts/server fetch
	@scripts/install-packages python3 time faketime
	@release=$$(scripts/release-1) || exit; \
		python3 -B Benchmarks/commands/fleet.py .build/release "$$release"; fleet=$$?; \
		python3 -B Benchmarks/commands/chain.py .build/release && exit $$fleet

deb: build
	@scripts/install-packages dpkg-dev lintian
	scripts/make-deb $(TIDEMARK) .build
	lintian --fail-on error,warning .build/tidemark_*.deb

# It does not build, so that `sudo make install` needs no Swift on root's path.
install:
	@test -x $(TIDEMARK) || { echo "Run 'make build' first." >&2; exit 1; }
	scripts/install $(TIDEMARK) "$(DESTDIR)" $(PREFIX)
	if [ -z "$(DESTDIR)" ] && [ -d /run/systemd/system ]; then \
		systemd-sysusers tidemark.conf && systemd-tmpfiles --create tidemark.conf && systemctl daemon-reload; \
	fi

# Stores, hubs and settings stay.
uninstall:
	cd $(DESTDIR)$(PREFIX) && rm -rf bin/tidemark lib/systemd/*/tidemark* lib/*.d/tidemark.conf share/doc/tidemark \
		share/man/man1/tidemark.1.gz share/bash-completion/completions/tidemark share/zsh/*/_tidemark share/fish/*/tidemark.fish

clean:
	rm -rf .build
