"""A stand-in for libcuda with the traits that matter to isolation.

An error sticks to its process, and a fork of a process that has initialised it is useless. After an
initialisation that failed, one in a fork crashes.
"""

import shutil
import subprocess

import pytest

from support import warm

SOURCE = r"""
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int owner, failed_in, context, sticky, spin;

/* As slow a `getenv` as can be: it reads the table of variables while a test changes them. */
volatile int progress;
static void read_variables_slowly(void) {
    char **table = environ;
    size_t size = 0;
    while (table[size++]);
    void *before = memcpy(malloc(size * sizeof *table), table, size * sizeof *table);
    progress = 2;
    for (int n = 0; n < 2000 && progress < 3; n++) usleep(10000);
    if (memcmp(before, table, size * sizeof *table)) raise(SIGSEGV);
}

int cuInit(int flags) {
    if (progress == 1) read_variables_slowly();
    const char *status = getenv("FAKE_INIT_STATUS");
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (getenv("FAKE_HIDES") && visible && (!*visible || *visible == '-')) status = "100";
    if (failed_in && failed_in != getpid()) raise(SIGSEGV);
    if (status) { failed_in = getpid(); return atoi(status); }
    if (!owner) owner = getpid();
    return owner == getpid() ? 0 : 3;
}
int cuDeviceGet(int *device, int ordinal) { *device = 0; return 0; }
int cuDeviceGetCount(int *count) {
    *count = getenv("FAKE_GPUS") ? atoi(getenv("FAKE_GPUS")) : 1;
    return 0;
}
int cuDevicePrimaryCtxRetain(void **retained, int device) { *retained = &context; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Fake H100"); return 0; }
int cuDeviceGetAttribute(int *out, int which, int device) { *out = 9 * (which == 75); return 0; }
int cuGetErrorString(int status, const char **words) {
    *words = status == 700 ? "an illegal memory access was encountered" : 0;
    return 0;
}
int cuGetErrorName(int status, const char **name) {
    *name = status == 700 ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_UNKNOWN";
    return 0;
}
int cuCtxGetCurrent(void **current) { *current = context ? &context : 0; return owner ? 0 : 3; }
int cuCtxSynchronize(void) { if (spin) sleep(50); return sticky; }

/* Like a real launch, it returns before its own fault or hang shows. */
int launch(int faults, int hangs) {
    int status = cuInit(0) ? 3 : sticky;
    context = 1;
    if (faults) sticky = 700;
    spin |= hangs;
    return status;
}
"""

MODULE = """
import ctypes

def launch(faults=False, hangs=False):
    status = ctypes.CDLL("libcuda.so.1").launch(faults, hangs)
    if status:
        raise RuntimeError(f"launch refused with {status}")
"""


@pytest.fixture(scope="session")
def fake_driver_folder(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", library]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    warm.expect(LD_LIBRARY_PATH=str(library.parent))
    return library.parent


@pytest.fixture
def fake_driver(project, fake_driver_folder):
    """The project gets a GPU, and a module `fake_gpu` to launch on it with."""
    project.env["LD_LIBRARY_PATH"] = str(fake_driver_folder)
    project.write(fake_gpu=MODULE)
