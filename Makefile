# `make` builds, `make demo` runs the example, `make test` passes the tests.

PREFIX ?= /usr/local
CARGO ?= cargo

# With PROFILE=test, the other targets use the command that `make test` builds. Its library is the same.
PROFILE ?= release

BUILD := $(or $(CARGO_TARGET_DIR),target)
BUILT := $(BUILD)/$(if $(filter test,$(PROFILE)),debug,$(PROFILE))
DRIPLINE := $(BUILT)/dripline
# The command that `stress` and `check-self` use.
CHECKED ?= $(DRIPLINE)
LIBRARY := $(BUILT)/libdripline.so
JAR := $(BUILT)/dripline.jar
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST := dripline-$(VERSION)-$(shell uname -m)-linux
TARBALL := $(BUILD)/dist/$(DIST).tar.gz

export PRELOAD_BUILD_DIR := $(abspath $(BUILD))/preload-build

# Where scripts/need unpacks the tools that it can fetch, and how a command finds them there.
TOOLS := $(abspath $(BUILD))/tools
WITH_TOOLS := TOOLS="$(TOOLS)" PATH="$$PATH:$(TOOLS)/usr/bin:$(TOOLS)/usr/sbin" \
	LD_LIBRARY_PATH="$${LD_LIBRARY_PATH:+$$LD_LIBRARY_PATH:}$(TOOLS)/usr/lib/x86_64-linux-gnu"

# What the tests run on besides the system's JDKs and Pythons.
RUNTIMES ?= jdk-8 jdk-25 python-3.12 python-3.14 numpy pytorch ggml

.PHONY: all demo test test-build test-runtimes test-run test-meanwhile lint bench stress stress-short schemas picture install dist check-install check-self clean

all: $(JAR)
	@scripts/need $(CARGO) cc
	$(CARGO) build --profile $(PROFILE) --locked $(if $(filter test,$(PROFILE)),--workspace --tests)
	$(DRIPLINE) lib --output $(LIBRARY)

$(JAR): scripts/jar $(wildcard bindings/java/dripline/*.java)
	@scripts/jar $@

demo: all
	cc -g examples/orders.c -o $(BUILD)/orders
	$(DRIPLINE) run --samples 1 -- $(BUILD)/orders

test:
	@$(WITH_TOOLS) scripts/need $(CARGO) cc c++ cmake gdb git go javac node npm objcopy perl python3 python3-venv \
		prometheus sqlite3 valgrind redis-server coz jemalloc tcmalloc mimalloc musl i386
	@$(MAKE) --no-print-directory --jobs 2 test-build test-runtimes
	@$(MAKE) --no-print-directory --jobs 2 test-run $(if $(MEANWHILE),test-meanwhile)

test-run:
	@$(WITH_TOOLS) $(CARGO) test --workspace --locked $(if $(SLOW),--test e2e -- --ignored)

# The tests often wait, and the targets of MEANWHILE get the time that they leave.
test-meanwhile:
	@nice -n 19 $(MAKE) --no-print-directory $(MEANWHILE)

# One waits for the processor and the other for the network, so they run side by side.
test-build:
	@$(WITH_TOOLS) $(CARGO) test --workspace --locked --no-run

test-runtimes:
	@$(WITH_TOOLS) scripts/runtimes $(RUNTIMES)
	-@$(WITH_TOOLS) scripts/jars
	-@$(WITH_TOOLS) scripts/jars "$(TOOLS)/nd4j" nd4j
	@$(WITH_TOOLS) scripts/web --browser

lint:
	@scripts/need $(CARGO) cc git gofmt node npm python3 python3-venv
	scripts/lint

bench: all
	@$(WITH_TOOLS) scripts/need c++ coz gperftools heaptrack javac jemalloc jvm-symbols mvn node npm python3 \
		python3-venv redis-server sqlite3 valgrind
	@$(WITH_TOOLS) scripts/web --browser
	@$(WITH_TOOLS) scripts/runtimes memray pytorch
	@$(WITH_TOOLS) scripts/jars "$(TOOLS)/nd4j" nd4j
	@$(WITH_TOOLS) python3 scripts/bench/bench.py $(DRIPLINE) $(BENCH)

stress stress-short: all
	@$(WITH_TOOLS) scripts/need bash c++ git go javac nginx node perl python3 cpython-tests redis-server rustc
	@$(WITH_TOOLS) python3 scripts/stress/stress.py $(CHECKED) $(if $(filter stress-short,$@),--short) $(STRESS)
	@for time in $(if $(STRESS)$(filter stress-short,$@),,cpu wall causal); do \
		$(WITH_TOOLS) python3 scripts/stress/stress.py $(CHECKED) --short --time $$time || exit; done
	@$(if $(STRESS)$(filter stress-short,$@),true,$(MAKE) --no-print-directory test SLOW=1)

schemas: all
	for command in report snapshots diff compare lookup ps profile; do $(DRIPLINE) schema $$command >docs/schema/$$command.json; done

# The README's.
picture: all
	@scripts/need c++ node npm
	@$(WITH_TOOLS) scripts/web --browser
	c++ -g -Iinterposer/include examples/shop.cc -o $(BUILD)/shop
	$(DRIPLINE) run --quiet --wipe --report html=$(BUILD)/shop.html -- $(BUILD)/shop
	$(WITH_TOOLS) node web/tools/picture.js $(BUILD)/shop.html docs/report.png

# Under sudo there is usually no Cargo, and what `make` has built is installed as it is.
install: $(if $(shell command -v $(CARGO))$(if $(wildcard $(LIBRARY)),,unbuilt),all)
	scripts/install $(DRIPLINE) "$(DESTDIR)$(PREFIX)"

dist: all
	rm -rf $(BUILD)/dist/$(DIST)
	scripts/install $(DRIPLINE) $(BUILD)/dist/$(DIST)
	tar -C $(BUILD)/dist --owner=0 --group=0 -czf $(TARBALL) $(DIST)
	@echo $(TARBALL)

# `cargo install` takes the command out of the build folder, and `all` puts it back.
check-install: dist
	scripts/check-install $(TARBALL) $(PROFILE)
	@$(MAKE) --no-print-directory all

check-self: all
	scripts/check-self $(CHECKED)

clean:
	$(CARGO) clean
