PREFIX ?= /usr/local
DESTDIR ?=

# The runtime is linked in, so the executable starts quickly and needs no Swift where it is installed.
RELEASE := swift build -c release --static-swift-stdlib
TIDEMARK := .build/release/tidemark
CODE := Package.swift Sources Tests

.PHONY: build packages demo test test-tsan soak fuzz lint format bench install uninstall clean

build: packages
	$(RELEASE) --product tidemark

packages:
	@scripts/install-packages

demo: build
	@scripts/demo $(TIDEMARK)

test: packages lint
	@scripts/install-packages git
	swift build --build-tests
	swift test --skip-build

lint:
	swift format lint --strict --recursive --parallel $(CODE)

format:
	swift format --in-place --recursive --parallel $(CODE)

test-tsan: packages
	swift test --sanitize=thread --scratch-path .build/tsan --filter 'ConcurrencyTests|ExpensesProgram|ResultsTests'

HISTORIES ?= 10000
FIRST_SEED ?= 1

soak: packages
	$(RELEASE) --product tidemark-simulator
	.build/release/tidemark-simulator $(FIRST_SEED) $(HISTORIES)

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= json wire clock predicate

fuzz: packages
	TIDEMARK_FUZZ=1 swift build -c release --sanitize=fuzzer --scratch-path .build/fuzz --product tidemark-fuzz
	scripts/fuzz .build/fuzz/release/tidemark-fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

bench: build
	$(RELEASE) --product tidemark-bench
	@scripts/install-packages python3 sqlite3 time
	@python3 -B scripts/bench.py .build/release

# It does not build, so that `sudo make install` needs no Swift on root's path.
install:
	@test -x $(TIDEMARK) || { echo "Run 'make build' first." >&2; exit 1; }
	install -D -s -m 755 $(TIDEMARK) $(DESTDIR)$(PREFIX)/bin/tidemark
	install -d $(DESTDIR)$(PREFIX)/lib/systemd/system $(DESTDIR)/etc/tidemark
	for unit in systemd/*.service; do \
		sed 's|/usr/bin/tidemark|$(PREFIX)/bin/tidemark|' $$unit > $(DESTDIR)$(PREFIX)/lib/$$(dirname $$unit)/system/$$(basename $$unit); \
	done
	install -D -m 644 systemd/tidemark.sysusers $(DESTDIR)$(PREFIX)/lib/sysusers.d/tidemark.conf
	for file in config.json hub.json; do \
		test -e $(DESTDIR)/etc/tidemark/$$file || install -m 644 Config/$$file $(DESTDIR)/etc/tidemark/; \
	done
	if [ -z "$(DESTDIR)" ] && [ -d /run/systemd/system ]; then systemd-sysusers && systemctl daemon-reload; fi

# Stores, hubs and settings stay.
uninstall:
	rm -f $(DESTDIR)$(PREFIX)/bin/tidemark $(DESTDIR)$(PREFIX)/lib/sysusers.d/tidemark.conf
	for unit in systemd/*.service; do rm -f $(DESTDIR)$(PREFIX)/lib/systemd/system/$$(basename $$unit); done

clean:
	rm -rf .build
