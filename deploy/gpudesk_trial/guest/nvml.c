/* A stand-in for libnvidia-ml, with just the calls that nvitop makes for gpudesk, and Slurm for AutoDetect=nvml.
 *
 * GPU N is the folder /run/simulated-gpus/N. Its file "model" holds three lines: memory in MiB, UUID and
 * name. A file named after a live process holds that process's memory in MiB and its load in percent.
 * A file "slices" lists MIG slices, a line each, with the same three fields. Slices have no load reading.
 * Like the real library, this one sees only the GPUs whose /dev/nvidiaN the caller may use.
 */
#include <dirent.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GPUS "/run/simulated-gpus"
#define MAX_GPUS 64
#define MAX_PROCESSES 256
#define MIB (1024ULL * 1024)

enum { OK = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, NO_DRIVER = 9 };

typedef struct Gpu { int number; unsigned long long total; char uuid[64], name[96]; struct Gpu *whole; } Gpu;
typedef struct { unsigned pid; unsigned long long memory; unsigned gpu_instance, compute_instance; } Process;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned gpu, memory; } Load;
typedef struct { char old_id[16]; unsigned domain, bus, device, device_id, subsystem_id; char id[32]; } Pci;
typedef struct { unsigned pid; unsigned long long time; unsigned gpu, memory, encoder, decoder; } Sample;
typedef struct { unsigned count, load, loads[MAX_PROCESSES]; unsigned long long used; Process processes[MAX_PROCESSES]; } Use;

static Gpu gpus[MAX_GPUS], slices[MAX_GPUS];
static unsigned gpu_count, slice_count;

static void measure(const Gpu *gpu, Use *use) {
    char path[128];
    use->count = use->load = use->used = 0;
    snprintf(path, sizeof path, GPUS "/%d", gpu->number);
    DIR *folder = opendir(path);
    if (!folder) return;
    for (struct dirent *entry; (entry = readdir(folder)) && use->count < MAX_PROCESSES;) {
        unsigned pid = atoi(entry->d_name), load;
        unsigned long long mib;
        snprintf(path, sizeof path, "/proc/%u", pid);
        if (!pid || access(path, F_OK)) continue;
        snprintf(path, sizeof path, GPUS "/%d/%u", gpu->number, pid);
        FILE *file = fopen(path, "r");
        if (!file) continue;
        if (fscanf(file, "%llu %u", &mib, &load) == 2) {
            use->loads[use->count] = load;
            use->processes[use->count++] = (Process){pid, mib * MIB, UINT32_MAX, UINT32_MAX};
            use->used += mib * MIB;
            use->load += load;
        }
        fclose(file);
    }
    closedir(folder);
    if (use->used > gpu->total) use->used = gpu->total;
    if (use->load > 100) use->load = 100;
}

static int copy(const char *text, char *buffer, unsigned size) {
    return (unsigned)snprintf(buffer, size, "%s", text) < size ? OK : TOO_SMALL;
}

static void load(int number, const char *name, Gpu *list, unsigned *count, Gpu *whole) {
    char path[128];
    snprintf(path, sizeof path, GPUS "/%d/%s", number, name);
    FILE *file = fopen(path, "r");
    if (!file) return;
    Gpu gpu = {.number = number, .whole = whole};
    while (*count < MAX_GPUS && fscanf(file, "%llu %63s %95[^\n]", &gpu.total, gpu.uuid, gpu.name) == 3) {
        gpu.total *= MIB;
        list[(*count)++] = gpu;
    }
    fclose(file);
}

int nvmlInitWithFlags(unsigned flags) {
    char path[128];
    if (access(GPUS, F_OK)) return NO_DRIVER;
    gpu_count = slice_count = 0;
    for (int number = 0; number < MAX_GPUS; number++) {
        snprintf(path, sizeof path, "/dev/nvidia%d", number);
        if (access(path, R_OK | W_OK)) continue;
        Gpu *whole = &gpus[gpu_count];
        load(number, "model", gpus, &gpu_count, NULL);
        load(number, "slices", slices, &slice_count, whole);
    }
    return OK;
}

int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int code) { return "error in the simulated driver"; }
int nvmlSystemGetDriverVersion(char *buffer, unsigned size) { return copy("0.0-simulated", buffer, size); }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = gpu_count; return OK; }
int nvmlDeviceGetIndex(Gpu *gpu, unsigned *index) { *index = gpu - gpus; return OK; }
int nvmlDeviceGetMinorNumber(Gpu *gpu, unsigned *number) { *number = gpu->number; return OK; }
int nvmlDeviceGetName(Gpu *gpu, char *buffer, unsigned size) { return copy(gpu->name, buffer, size); }
int nvmlDeviceGetUUID(Gpu *gpu, char *buffer, unsigned size) { return copy(gpu->uuid, buffer, size); }
int nvmlDeviceIsMigDeviceHandle(Gpu *gpu, unsigned *is_mig) { *is_mig = gpu->whole != NULL; return OK; }
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Gpu *slice, Gpu **gpu) { *gpu = slice->whole; return OK; }
int nvmlDeviceGetMaxMigDeviceCount(Gpu *gpu, unsigned *count) { *count = slice_count; return OK; }
int nvmlDeviceGetGpuInstanceId(Gpu *slice, unsigned *id) { *id = slice - slices; return OK; }
int nvmlDeviceGetComputeInstanceId(Gpu *slice, unsigned *id) { *id = 0; return OK; }
int nvmlDeviceGetEncoderUtilization(Gpu *gpu, unsigned *load, unsigned *period) { return NOT_SUPPORTED; }
int nvmlDeviceGetDecoderUtilization(Gpu *gpu, unsigned *load, unsigned *period) { return NOT_SUPPORTED; }
int nvmlDeviceGetGraphicsRunningProcesses_v3(Gpu *gpu, unsigned *count, Process *out) { *count = 0; return OK; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu **gpu) {
    if (index >= gpu_count) return INVALID_ARGUMENT;
    *gpu = &gpus[index];
    return OK;
}

int nvmlDeviceGetMigMode(Gpu *gpu, unsigned *now, unsigned *pending) {
    *now = 0;
    for (unsigned index = 0; index < slice_count; index++) *now |= slices[index].whole == gpu;
    *pending = *now;
    return *now ? OK : NOT_SUPPORTED;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Gpu *gpu, unsigned index, Gpu **slice) {
    if (index >= slice_count || slices[index].whole != gpu) return NOT_FOUND;
    *slice = &slices[index];
    return OK;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Gpu **gpu) {
    for (unsigned index = 0; index < gpu_count; index++)
        if (!strcmp(gpus[index].uuid, uuid)) return nvmlDeviceGetHandleByIndex_v2(index, gpu);
    for (unsigned index = 0; index < slice_count; index++)
        if (!strcmp(slices[index].uuid, uuid)) return nvmlDeviceGetMigDeviceHandleByIndex(slices[index].whole, index, gpu);
    return NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(Gpu *gpu, Memory *memory) {
    Use use;
    measure(gpu, &use);
    *memory = (Memory){gpu->total, gpu->total - use.used, use.used};
    return OK;
}

int nvmlDeviceGetUtilizationRates(Gpu *gpu, Load *load) {
    Use use;
    if (gpu->whole) return NOT_SUPPORTED;
    measure(gpu, &use);
    *load = (Load){use.load, use.load};
    return OK;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Gpu *gpu, unsigned *count, Process *out) {
    Use use;
    measure(gpu, &use);
    unsigned room = *count;
    *count = use.count;
    if (use.count > room) return TOO_SMALL;
    if (use.count) memcpy(out, use.processes, use.count * sizeof(Process));
    return OK;
}

int nvmlDeviceGetProcessUtilization(Gpu *gpu, Sample *out, unsigned *count, uint64_t since) {
    Use use;
    if (gpu->whole) return NOT_SUPPORTED;
    measure(gpu, &use);
    unsigned room = out ? *count : 0;
    *count = use.count;
    if (!use.count) return NOT_FOUND;
    if (use.count > room) return TOO_SMALL;
    for (unsigned n = 0; n < use.count; n++) out[n] = (Sample){use.processes[n].pid, since, use.loads[n], 0, 0, 0};
    return OK;
}

/* Only Slurm calls the rest. */

int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
int nvmlSystemGetNVMLVersion(char *buffer, unsigned size) { return copy("0.0-simulated", buffer, size); }
int nvmlDeviceGetNvLinkState(Gpu *gpu, unsigned link, unsigned *is_active) { return NOT_SUPPORTED; }
int nvmlDeviceGetSupportedMemoryClocks(Gpu *gpu, unsigned *count, unsigned *mhz) { return NOT_SUPPORTED; }

int nvmlDeviceGetPciInfo_v3(Gpu *gpu, Pci *pci) {
    *pci = (Pci){.bus = gpu->number + 1};
    snprintf(pci->id, sizeof pci->id, "00000000:%02X:00.0", pci->bus);
    return OK;
}

int nvmlDeviceGetCpuAffinity(Gpu *gpu, unsigned words, unsigned long *cpus) {
    memset(cpus, 0xff, words * sizeof *cpus);
    return OK;
}
