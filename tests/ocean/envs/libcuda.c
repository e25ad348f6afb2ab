// Stands in for NVIDIA's driver, as libcuda.so.1. It has one GPU, and reports each launch to a hook.
// Calls that it does not name do nothing, and succeed.
#include <stddef.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_IMAGE = 200, NOT_SUPPORTED = 801 };

typedef struct { // CUlaunchConfig
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
} Launch;

static void (*on_load)(const void *image);
static void (*on_launch)(const char *kernel, const Launch *launch, void **arguments, void *context);
static char primary_context, library;
static _Thread_local void *current_context;

void set_hooks(void *load, void *launch) { on_load = load, on_launch = launch; }

static int succeed(void) { return SUCCESS; }
static int driver_version(int *version) { return *version = 13000, SUCCESS; }
static int device_count(int *count) { return *count = 1, SUCCESS; }
static int first_device(int *device) { return *device = 0, SUCCESS; }
static int retain_context(void **context) { return *context = &primary_context, SUCCESS; }
static int get_context(void **context) { return *context = current_context, SUCCESS; }
static int set_context(void *context) { return current_context = context, SUCCESS; }

static int load_library(void **loaded, const void *image) {
    if (memcmp(image, "\177ELF", 4)) return INVALID_IMAGE;
    on_load(image);
    return *loaded = &library, SUCCESS;
}

// A kernel's handle is its name.
static int get_kernel(void **kernel, void *loaded, const char *name) {
    return *kernel = strdup(name), loaded == &library ? SUCCESS : INVALID_IMAGE;
}

static int launch_kernel(const Launch *launch, const char *kernel, void **arguments) {
    on_launch(kernel, launch, arguments, current_context);
    return SUCCESS;
}

// NVRTC looks this one up by itself, and reads the table if it succeeds.
int cuGetExportTable(void) { return NOT_SUPPORTED; }

int cuGetProcAddress_v2(const char *name, void **function, int version, size_t flags, int *status) {
    static const struct {
        const char *name;
        void *function;
    } CALLS[] = {
        {"cuDriverGetVersion", driver_version}, {"cuDeviceGetCount", device_count},
        {"cuDeviceGet", first_device},          {"cuCtxGetDevice", first_device},
        {"cuCtxGetCurrent", get_context},       {"cuDevicePrimaryCtxRetain", retain_context},
        {"cuCtxSetCurrent", set_context},       {"cuLibraryLoadData", load_library},
        {"cuLibraryGetKernel", get_kernel},     {"cuLaunchKernelEx", launch_kernel},
        {"cuGetExportTable", cuGetExportTable}, {"cuGetProcAddress", cuGetProcAddress_v2},
    };
    *function = succeed;
    for (size_t i = 0; i < sizeof CALLS / sizeof *CALLS; i++)
        if (!strcmp(name, CALLS[i].name)) *function = CALLS[i].function;
    if (status) *status = SUCCESS;
    return SUCCESS;
}
