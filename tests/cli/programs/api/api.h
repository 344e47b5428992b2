// What the subjects share. Most also run on a driver, for comparison: `ours` guards what the specification leaves free.
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Words in most buffers.
#define N 1024
#define BYTES (N * sizeof(cl_uint))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NO_EVENTS 0, NULL, NULL
#define SIZES(...) ((size_t[]){__VA_ARGS__})

#define SAME(got, wanted) same((long)(got), (long)(wanted), #got, __FILE__, __LINE__)
#define CHECK(truth) SAME(!!(truth), 1)
#define OK(call) SAME(call, CL_SUCCESS)
#define SAME_TEXT(got, wanted) has_text(got, wanted, 1, __FILE__, __LINE__)
#define HAS_TEXT(got, wanted) has_text(got, wanted, 0, __FILE__, __LINE__)

// These call a function whose last parameter takes the status.
#define MAKE(function, ...) ({ cl_int e_ = 1; __auto_type made_ = function(__VA_ARGS__, &e_); same(e_, 0, #function, __FILE__, __LINE__); made_; })
#define REFUSED(code, function, ...) ({ cl_int e_ = 1; CHECK(!function(__VA_ARGS__, &e_)); same(e_, code, #function, __FILE__, __LINE__); })

// These make a query, and check the size of its answer.
#define GET(type, function, ...) ({ type v_ = 0; size_t n_ = 0; OK(function(__VA_ARGS__, sizeof v_, &v_, &n_)); SAME(n_, sizeof v_); v_; })
#define TEXT(function, ...) ({ static char t_[8192]; size_t n_ = 0; OK(function(__VA_ARGS__, sizeof t_, t_, &n_)); SAME(n_, strlen(t_) + 1); t_; })
#define STATUS(event) GET(cl_int, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS)

#define ARG(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof(value), &(__typeof__(value)){value}))
// Checks all N words against an expression of `i`.
#define WORDS(words, value) ({ const cl_uint *w_ = (words); for (cl_uint i = 0; i < N && SAME(w_[i], (cl_uint)(value)); i++) {} })
#define AWAIT(truth) ({ for (int t_ = 0; t_ < 120000 && !(truth); t_++) usleep(1000); CHECK(truth); })

extern int ours;
extern cl_platform_id platform;
extern cl_uint device_count;
extern cl_device_id devices[];
// Of all devices.
extern cl_context context;
// In order, on the first device and on the last.
extern cl_command_queue queue, far_queue;

int same(long got, long wanted, const char *what, const char *file, int line);
void has_text(const char *got, const char *wanted, int is_all, const char *file, int line);
// Waits for the file `open`.
void gate(void);

cl_program from_source(const char *source);
// Of kernels.cl, which is built once.
cl_program shared_program(void);
cl_kernel kernel_named(const char *name);
// N words that count from 0.
cl_mem counting(void);
// Its first N words, until this thread's next call.
cl_uint *contents(cl_mem buffer);
// Makes each of N words `word * factor + addend`.
cl_event affine(cl_command_queue on, cl_mem buffer, cl_uint factor, cl_uint addend, cl_event after);
