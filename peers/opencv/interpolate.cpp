// Calls warp.py. OpenCV's wheel is newer than any prebuilt C++ library and its warpAffine
// is up to twice as fast, but it exports no C++ symbols. Python costs a few microseconds a call.
#include <Python.h>
#include <dlfcn.h>

#include "kernelscope.h"

static PyObject *load() {
    // Extension modules look for Python's symbols in the global scope.
    Dl_info python;
    if (!dladdr(reinterpret_cast<void *>(Py_InitializeFromConfig), &python) ||
        !dlopen(python.dli_fname, RTLD_NOW | RTLD_GLOBAL))
        return nullptr;
    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    PyConfig_SetBytesString(&config, &config.home, PYTHON_HOME);
    const PyStatus status = Py_InitializeFromConfig(&config);
    PyConfig_Clear(&config);
    if (PyStatus_Exception(status)) return nullptr;

    PyObject *runpy = PyImport_ImportModule("runpy");
    PyObject *names = runpy ? PyObject_CallMethod(runpy, "run_path", "s", SCRIPT) : nullptr;
    if (!names) PyErr_Print();
    return names ? PyDict_GetItemString(names, "run") : nullptr;
}

uint32_t kernelscope_abi_version(void) { return KERNELSCOPE_ABI_VERSION; }

const char *kernelscope_fidelity(void) { return "rounding"; }

int32_t kernelscope_run(ks_job *job) {
    static PyObject *const run = load();
    if (!run) return 1;
    const ks_array *image = ks_input(job, "image");
    const auto number = [&](const char *name) { return ks_number(job, name); };
    PyObject *result = PyObject_CallFunction(
        run, "I(NN)(iii)i(dd)(dd)", job->threads, PyLong_FromVoidPtr(image->data),
        PyLong_FromVoidPtr(ks_output(job, "warped")->data), int(image->shape[1]), int(image->shape[0]),
        int(image->row_stride), int(number("bits")), number("origin_x"), number("origin_y"),
        number("step_cos"), number("step_sin"));
    if (!result) {
        PyErr_Print();
        return 2;
    }
    Py_DECREF(result);
    return 0;
}
