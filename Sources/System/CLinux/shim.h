#include <fcntl.h>
#include <linux/stat.h>
#include <malloc.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

// Open file description locks belong to a descriptor, not a process. glibc names them only under _GNU_SOURCE, which
// a module's header cannot set; the numbers are the kernel's, the same on every architecture.
enum { TIDEMARK_OFD_GETLK = 36, TIDEMARK_OFD_SETLK = 37, TIDEMARK_OFD_SETLKW = 38 };

static inline int tidemark_lock_byte(int descriptor, int command, struct flock *lock) {
    return fcntl(descriptor, command, lock);
}

// F_SETLEASE, which is 1024 everywhere, grants a read lease only while nobody has the file open for writing.
static inline int tidemark_try_read_lease(int descriptor) {
    return fcntl(descriptor, 1024, F_RDLCK) == 0 ? fcntl(descriptor, 1024, F_UNLCK) : -1;
}

static inline int tidemark_terminal_columns(int descriptor) {
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

// glibc declares statx only under _GNU_SOURCE too. The time is in nanoseconds, and 0 if it is not known.
static inline unsigned long long tidemark_birth_time(const char *path) {
    struct statx status;
    if (syscall(SYS_statx, AT_FDCWD, path, 0, STATX_BTIME, &status) != 0 || !(status.stx_mask & STATX_BTIME)) return 0;
    return status.stx_btime.tv_sec * 1000000000ULL + status.stx_btime.tv_nsec;
}

// Swift cannot tell the function statfs from its structure. It is 0 if the path cannot be reached.
static inline long tidemark_type_of_file_system(const char *path) {
    struct statfs status;
    return statfs(path, &status) == 0 ? status.f_type : 0;
}
