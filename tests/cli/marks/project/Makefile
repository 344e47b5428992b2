CFLAGS = -O2 -g -std=gnu89 -Wall -MMD -I..

program: main.o sweeps.o libsolver.a foreign.o
	$(CC) main.o sweeps.o -L. -lsolver foreign.o -o $@

libsolver.a: solver.o
	$(AR) rcs $@ $^

foreign.o: foreign.c
	cc -c $<
