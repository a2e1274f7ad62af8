// The ways to reach the GPU's files. What is expected is what Linux does for any device, link or folder.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <set>

#include "cases.h"

#define FAILS(call, error) EXPECT((call) == -1 && errno == error)

static bool isRenderNode(int fd) {
  uint64_t version[8] = {};
  return ioctl(fd, _IOWR('d', 0, version), version) == 0 && (int)version[0] == 3;
}

static bool same(int dir, const char *path, const char *other) {
  struct stat a, b;
  return fstatat(dir, path, &a, 0) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino && a.st_mode == b.st_mode;
}

static std::string target(const std::string &link) {
  char text[256] = {};
  EXPECT(readlink(link.c_str(), text, sizeof text) > 0);
  return text;
}

static std::string here() {
  char text[256];
  EXPECT(getcwd(text, sizeof text));
  return text;
}

CASE(descriptors) {
  int dev = open("/dev", O_PATH), dri = openat(dev, "dri", O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  std::string link = "/proc/self/fd/" + std::to_string(dri);
  EXPECT(isRenderNode(openat(dev, "dri/renderD128", O_RDWR)) && isRenderNode(openat(dri, "./renderD128", O_RDWR)));
  EXPECT(target(link) == "/dev/dri" && isRenderNode(open((link + "/renderD128").c_str(), O_RDWR)));
  EXPECT(same(dri, "card0", "/dev/dri/card0") && same(dri, "..", "/dev") && same(dri, "../null", "/dev/null"));
  EXPECT(write(openat(dri, "../null", O_WRONLY), "x", 1) == 1);
  OK(faccessat(dri, "card0", R_OK | W_OK, 0));
  FAILS(faccessat(dri, "card0", X_OK, 0), EACCES);

  char metrics[200];  // gpu_metrics begins with its size
  int device = open("/sys/class/drm/card0/device", O_RDONLY);
  EXPECT(read(openat(device, "gpu_metrics", O_RDONLY), metrics, sizeof metrics) == metrics[0] && metrics[0] > 4);
  EXPECT(same(device, "subsystem/devices", "/sys/bus/pci/devices") && same(device, "../..", "/sys/devices"));
}

CASE(folders) {
  int next = dup(0);
  close(next);
  OK(chdir("/dev"));
  OK(chdir("dri"));
  EXPECT(dup(0) == next && here() == "/dev/dri" && target("/proc/self/cwd") == "/dev/dri" && isRenderNode(open("renderD128", O_RDWR)));
  if (fork() == 0) _exit(here() != "/dev/dri" || chdir("/sys/class/kfd/kfd") || here() != "/sys/devices/virtual/kfd/kfd");
  int status;
  EXPECT(wait(&status) > 0 && status == 0 && here() == "/dev/dri");
  char small[8];
  EXPECT(!getcwd(small, sizeof small) && errno == ERANGE);
  FAILS(chdir("card0"), ENOTDIR);
  FAILS(chdir("none"), ENOENT);
  OK(chdir(".."));
  EXPECT(here() == "/dev" && same(AT_FDCWD, "null", "/dev/null"));
  OK(fchdir(open("/sys/module/amdgpu", O_RDONLY)));
  EXPECT(here() == "/sys/module/amdgpu");
}

static int open2(int dir, const char *path, uint64_t resolve) {
  open_how how = {O_RDONLY, 0, resolve};
  return syscall(SYS_openat2, dir, path, &how, sizeof how);
}

CASE(openat2) {
  int dev = open("/dev", O_PATH), dri = open("/dev/dri", O_PATH);
  EXPECT(isRenderNode(open2(AT_FDCWD, "/dev/dri/renderD128", RESOLVE_NO_SYMLINKS)));
  EXPECT(isRenderNode(open2(dev, "dri/renderD128", RESOLVE_BENEATH)) && isRenderNode(open2(dev, "/../dri/renderD128", RESOLVE_IN_ROOT)));
  FAILS(open2(dri, "../kfd", RESOLVE_BENEATH), EXDEV);
  FAILS(open2(dri, "/dev/kfd", RESOLVE_IN_ROOT), ENOENT);
  FAILS(open2(AT_FDCWD, "/sys/class/drm/card0/dev", RESOLVE_NO_SYMLINKS), ELOOP);
}

CASE(errors) {
  for (const char *path : {"/dev/kfd/", "/dev/kfd/none", "/dev/kfd/../null", "/sys/module/amdgpu/version/"}) FAILS(open(path, O_RDONLY), ENOTDIR);
  FAILS(open("/dev/dri/none/../card0", O_RDONLY), ENOENT);
  FAILS(open("/dev/kfd", O_RDONLY | O_DIRECTORY), ENOTDIR);
  FAILS(open("/dev/kfd", O_RDWR | O_CREAT | O_EXCL, 0), EEXIST);
  FAILS(open("/sys/class/drm/card0", O_RDONLY | O_NOFOLLOW), ELOOP);
  FAILS(open("/sys/module/amdgpu/version", O_WRONLY), EACCES);
  FAILS(syscall(SYS_getdents64, open("/dev", O_RDONLY), nullptr, 4096), EFAULT);
}

CASE(attributes) {
  char text[64];
  EXPECT(listxattr("/dev/kfd", text, sizeof text) == 0 && llistxattr("/sys/class/drm/card0", text, sizeof text) == 0);
  FAILS(lgetxattr("/dev/dri/card0", "user.none", text, sizeof text), ENODATA);
  FAILS(getxattr("/dev/dri/none", "user.none", text, sizeof text), ENOENT);
  struct statfs byPath, byDescriptor, sys;
  OK(statfs("/sys/class/kfd/kfd", &byPath) || fstatfs(open("/sys/class/drm", O_RDONLY), &byDescriptor) || statfs("/sys", &sys));
  EXPECT(byPath.f_type == sys.f_type && byDescriptor.f_type == sys.f_type);
}

// Lists a folder in small pieces, as "name type".
static std::multiset<std::string> list(int dir) {
  std::multiset<std::string> all;
  alignas(dirent64) char buffer[160];
  for (ssize_t n; (n = getdents64(dir, buffer, sizeof buffer)) != 0;) {
    EXPECT(n > 0);
    for (auto *e = (dirent64 *)buffer; (char *)e < buffer + n; e = (dirent64 *)((char *)e + e->d_reclen))
      all.insert(e->d_name + (" " + std::to_string(e->d_type)));
  }
  return all;
}

CASE(listings) {
  int dev = open("/dev", O_RDONLY | O_CLOEXEC);
  auto all = list(dev);
  EXPECT(all.count("kfd 2") == 1 && all.count("dri 4") == 1 && all.count(". 4") == 1);
  EXPECT(all.count("null 2") + all.count("null 8") == 1);  // a container may mount the device over a plain file
  EXPECT(list(dev).empty() && lseek(dev, 0, SEEK_SET) == 0 && list(dev) == all && fcntl(dev, F_GETFD) == FD_CLOEXEC);
  EXPECT(list(open("/dev/dri", O_RDONLY)) == (std::multiset<std::string>{". 4", ".. 4", "card0 2", "renderD128 2"}));
  EXPECT(list(open("/sys/bus/pci/devices", O_RDONLY)).count("0000:e1:00.0 10") == 1);
  EXPECT(list(open("/sys", O_RDONLY)).count("class 4") == 1 && list(open("/sys/class", O_RDONLY)).count("kfd 4") == 1);
}
