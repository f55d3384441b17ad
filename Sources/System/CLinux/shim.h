#include <fcntl.h>
#include <malloc.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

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
