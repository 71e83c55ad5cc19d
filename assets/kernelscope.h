/* The interface between kernelscope and a native variant. Licence: MIT OR Apache-2.0. */
#ifndef KERNELSCOPE_H
#define KERNELSCOPE_H

#include <stdint.h>
#include <string.h>

#define KERNELSCOPE_ABI_VERSION 1

#ifdef _WIN32
#define KERNELSCOPE_EXPORT __declspec(dllexport)
#else
#define KERNELSCOPE_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum { KS_U8 = 0, KS_U16 = 1, KS_U32 = 2, KS_I32 = 3, KS_F32 = 4, KS_F16 = 5 };

typedef struct {
    const char *name;
    void *data; /* Aligned to 64 bytes. An input is read-only. */
    uint32_t dtype;
    uint32_t rank;
    /* Unused axes are 1. For a list, shape[0] is the room: set it to the rows written. */
    uint64_t shape[4];
    uint64_t row_stride; /* Elements from one row to the next; later axes are dense. */
} ks_array;

typedef struct {
    const char *name;
    double value;
} ks_param;

typedef struct {
    const ks_array *inputs;
    ks_array *outputs;
    const ks_param *params;
    uint32_t input_count, output_count, param_count;
    uint32_t threads; /* How many the kernel may use. */
} ks_job;

/* Required: return KERNELSCOPE_ABI_VERSION. */
KERNELSCOPE_EXPORT uint32_t kernelscope_abi_version(void);
/* Required: write every output and return 0. All of this call is timed. Any other code, from this or
 * from kernelscope_setup, declines the job, as for a size that the kernel does not take. */
KERNELSCOPE_EXPORT int32_t kernelscope_run(ks_job *job);
/* Optional: "exact", "rounding", "approximate" or "flawed". */
KERNELSCOPE_EXPORT const char *kernelscope_fidelity(void);
/* Optional and untimed: comes first, and again whenever a size, a parameter or an address changes. */
KERNELSCOPE_EXPORT int32_t kernelscope_setup(ks_job *job);

/* With these two, it is the host of a device, and each has a time of its own. kernelscope_run then
 * works on what was uploaded, and zeroes any output that the manifest calls cleared. */
KERNELSCOPE_EXPORT int32_t kernelscope_upload(ks_job *job);
KERNELSCOPE_EXPORT int32_t kernelscope_download(ks_job *job);
/* Waits for all that has been started. With it, the other functions may return before they are done. */
KERNELSCOPE_EXPORT int32_t kernelscope_synchronize(void);
/* Optional: the milliseconds, by the device's own clock, of all runs since this was last called.
 * It follows a kernelscope_synchronize, and is negative where the time is not known. */
KERNELSCOPE_EXPORT double kernelscope_device_ms(void);
/* Optional: the device's name, for results. */
KERNELSCOPE_EXPORT const char *kernelscope_device(void);
/* Optional: copies that many bytes within the device, as the kernel's ceiling. It is called in a
 * process of its own, with no set-up before it, and may keep its buffers between calls. */
KERNELSCOPE_EXPORT int32_t kernelscope_device_copy(uint64_t bytes);

/* Null where the job has no such input. */
static inline const ks_array *ks_input(const ks_job *job, const char *name) {
    for (uint32_t i = 0; i < job->input_count; i++)
        if (strcmp(job->inputs[i].name, name) == 0) return &job->inputs[i];
    return NULL;
}

/* Null where the job has no such output. */
static inline ks_array *ks_output(const ks_job *job, const char *name) {
    for (uint32_t i = 0; i < job->output_count; i++)
        if (strcmp(job->outputs[i].name, name) == 0) return &job->outputs[i];
    return NULL;
}

/* Zero where the job has no such parameter. */
static inline double ks_number(const ks_job *job, const char *name) {
    for (uint32_t i = 0; i < job->param_count; i++)
        if (strcmp(job->params[i].name, name) == 0) return job->params[i].value;
    return 0;
}

#ifdef __cplusplus
}
#endif
#endif
