CARGO ?= cargo
CARGO_TARGET_DIR ?= target
BUILD = $(CARGO) build --release --locked -p clferry --target-dir "$(CARGO_TARGET_DIR)"
BINARY = "$(CARGO_TARGET_DIR)/release/clferry"

.PHONY: run test conformance bench bench-arrays bench-checkpoints bench-clblast bench-cpu bench-npb bench-placement bench-probes bench-programs bench-ranks dist

# Starts the workbench, or a command: make run ARGS='run demo'
run:
	@.ci/packages run
	$(CARGO) run --release --locked -p clferry -- $(ARGS)

test:
	@.ci/packages test
	$(CARGO) test --workspace --features clferry/mpi --locked

# Compares clferry with PoCL on outside suites, for hours: make conformance ARGS='--suites piglit --sample 20'
conformance:
	@.ci/packages run
	$(BUILD)
	python3 -B tests/conformance/run.py --binary $(BINARY) \
		--results "$(CARGO_TARGET_DIR)/conformance" $(ARGS)

bench:
	@.ci/packages run
	$(CARGO) bench --locked -p clferry-engine --features internals --bench opencl
	$(CARGO) bench --locked -p clferry --bench workbench

# Needs Debian's libglobalarrays-dev, libarmci-mpi-dev, libscalapack-openmpi-dev, liblapack-dev and libgfortran-12-dev.
bench-arrays:
	@.ci/packages test
	$(CARGO) bench --locked -p clferry-cluster --features mpi --bench arrays

# Needs a GPU, or other devices: make bench-checkpoints ARGS='--device cl --gib 1'
bench-checkpoints:
	@.ci/packages run
	$(BUILD)
	python3 engine/benches/checkpoints.py --binary $(BINARY) $(ARGS)

# Needs libclblast.so.1, which Debian has in libclblast1.
bench-clblast:
	@.ci/packages run
	$(BUILD)
	python3 engine/benches/clblast.py --binary $(BINARY)

# Times `cpu` beside the drivers of the system and of conda prefixes: make bench-cpu PEERS='~/pocl ~/intel'
bench-cpu:
	@.ci/packages test
	$(CARGO) bench --locked -p clferry-engine --features internals --bench cpu -- $(PEERS:%=--peer %) $(ARGS)

# Needs a GPU, CuPy and SciPy, or SciPy alone: make bench-npb ARGS='--only ft-cpu'
bench-npb:
	@.ci/packages run
	$(BUILD)
	python3 engine/benches/npb.py --binary $(BINARY) $(ARGS)

# Needs a GPU, or another device: make bench-placement ARGS='--device cl --auto cpu,cl --turns 20'
bench-placement:
	@.ci/packages run
	$(BUILD)
	python3 engine/benches/placement.py --binary $(BINARY) $(ARGS)

# Needs clpeak, and a GPU or another driver: make bench-probes ARGS='--device cl --driver libpocl.so.2 --mib 256 1024'
bench-probes:
	@.ci/packages run
	$(BUILD)
	python3 engine/benches/probes.py --binary $(BINARY) $(ARGS)

# Needs a GPU, or another driver: make bench-programs ARGS='--device cl --driver libpocl.so.2 --small'
bench-programs:
	@.ci/packages test
	$(BUILD)
	python3 engine/benches/programs.py --binary $(BINARY) $(ARGS)

# Needs netpipe-openmpi. As root, it can also count bytes between two sites: make bench-ranks ARGS='--only sites'
bench-ranks:
	@.ci/packages test
	$(BUILD) --features mpi
	python3 engine/benches/ranks.py --binary $(BINARY) $(ARGS)
	python3 engine/cluster/benches/netpipe.py --binary $(BINARY)

# Builds an archive and a .deb in dist/. With MPI: make dist FEATURES=mpi
dist:
	@.ci/packages build
	$(BUILD) --features "$(FEATURES)"
	.ci/dist $(BINARY) dist
