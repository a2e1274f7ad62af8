// Signals and system calls. Every case passes on Linux without softwave too, where it has no GPU to look for.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <fstream>
#include <thread>

#include "cases.h"

static std::atomic<int> handled;
static void count(int) { handled++; }

static void handle(int signal, int flags = 0) {
  struct sigaction action = {};
  action.sa_handler = count, action.sa_flags = flags;
  OK(sigaction(signal, &action, nullptr));
}

static void tickEvery(int microseconds) {
  itimerval t = {{0, microseconds}, {0, microseconds}};
  OK(setitimer(ITIMER_REAL, &t, nullptr));
}

static double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

static int statusOf(pid_t child, int options = 0) {
  int status;
  while (waitpid(child, &status, options) != child) EXPECT(errno == EINTR);
  return status;
}

static int tracer() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "TracerPid:") {}
  return status >> word, std::stoi(word);
}

// Makes each kind of call that softwave traps, until many signals have come.
static void callsInAStorm() {
  int pipes[2], dir = open("/dev", O_RDONLY), kfd = open("/dev/kfd", O_RDWR);
  bool gpu = kfd >= 0 && access("/sys/class/kfd", F_OK) == 0;
  OK(pipe(pipes));
  std::string pipePath = "/dev/fd/" + std::to_string(pipes[0]);
  char text[4096];
  struct stat s;
  struct statfs fs;
  struct sigaction action = {};
  open_how how = {};
  tickEvery(1000);
  for (int end = handled + 150; handled < end;) {
    for (const char *path : {"/dev/null", gpu ? "/dev/kfd" : "/", pipePath.c_str()}) {
      OK(close(open(path, O_RDONLY)));
      OK(close(syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how)));
      OK(stat(path, &s));
      OK(access(path, F_OK));
      OK(statfs(path, &fs));
      EXPECT(listxattr(path, text, sizeof text) >= 0);
    }
    OK(fstat(dir, &s));
    OK(sigaction(SIGUSR2, &action, nullptr));
    OK(chdir(gpu ? "/dev/dri" : "/dev"));
    EXPECT(getcwd(text, sizeof text) && text == std::string(gpu ? "/dev/dri" : "/dev"));
    OK(chdir("/"));
    EXPECT(readlink("/proc/self/exe", text, sizeof text) > 0);
    EXPECT(lseek(dir, 0, SEEK_SET) == 0 && getdents64(dir, text, sizeof text) > 0);
    if (gpu) OK(ioctl(kfd, _IOR('K', 1, uint64_t), text));
  }
  tickEvery(0);
}

CASE(storm) { handle(SIGALRM), callsInAStorm(); }
CASE(storm_with_restart) { handle(SIGALRM, SA_RESTART), callsInAStorm(); }

CASE(storm_in_a_child) {
  handle(SIGALRM);
  pid_t child = fork();
  if (child == 0) callsInAStorm(), _exit(0);
  OK(statusOf(child));
}

// One thread is older than the handler, and one younger.
CASE(storm_in_threads) {
  std::atomic<bool> go(false);
  auto work = [&] {
    while (!go) usleep(1000);
    sigset_t none = {};
    OK(pthread_sigmask(SIG_SETMASK, &none, nullptr));
    callsInAStorm();
  };
  sigset_t all;
  sigfillset(&all);
  OK(pthread_sigmask(SIG_SETMASK, &all, nullptr));
  std::thread older(work);
  handle(SIGALRM);
  go = true;
  older.join();
  std::thread(work).join();
}

CASE(flags_are_kept) {
  for (int signal : {SIGCHLD, SIGINT, SIGRTMIN})
    for (int flags : {0, SA_RESTART, SA_NODEFER}) {
      struct sigaction given = {}, back;
      given.sa_handler = count, given.sa_flags = flags;
      OK(sigaction(signal, &given, nullptr));
      OK(sigaction(signal, nullptr, &back));
      EXPECT(given.sa_flags == flags && back.sa_handler == count && (back.sa_flags & (SA_RESTART | SA_NODEFER)) == flags);
    }
}

CASE(waits_are_interrupted) {
  int pipes[2];
  char byte;
  epoll_event event;
  OK(pipe(pipes));
  handle(SIGCHLD);
  if (fork() == 0) usleep(100000), _exit(0);
  EXPECT(read(pipes[0], &byte, 1) == -1 && errno == EINTR);

  char dir[] = "/tmp/fifoXXXXXX";
  EXPECT(mkdtemp(dir) && chdir(dir) == 0 && mkfifo("fifo", 0600) == 0);
  handle(SIGALRM), tickEvery(20000);
  for (std::string path : {std::string("fifo"), dir + std::string("/fifo")})
    for (int mode : {O_RDONLY, O_WRONLY}) EXPECT(open(path.c_str(), mode) == -1 && errno == EINTR);
  EXPECT(epoll_wait(epoll_create1(0), &event, 1, 60000) == -1 && errno == EINTR);
  EXPECT(unlink("fifo") == 0 && rmdir(dir) == 0);
}

CASE(ignored_signals_interrupt_nothing) {
  handle(SIGINT);
  signal(SIGALRM, SIG_IGN);
  int pipes[2], epoll = epoll_create1(0);
  epoll_event event = {EPOLLIN};
  OK(pipe(pipes));
  OK(epoll_ctl(epoll, EPOLL_CTL_ADD, pipes[0], &event));
  pid_t parent = getpid(), child = fork();
  if (child == 0) {
    for (int i = 0; i < 90; i++) usleep(10000), kill(parent, (int[]){SIGWINCH, SIGALRM, SIGCONT}[i % 3]);
    _exit(write(pipes[1], "", 1) != 1);
  }
  double start = now();
  EXPECT(epoll_wait(epoll, &event, 1, 200) == 0 && now() - start > 0.195);  // and not 1, which it would be if it began again each time
  EXPECT(epoll_wait(epoll, &event, 1, -1) == 1);
  OK(statusOf(child));

  if (fork() == 0) usleep(400000), _exit(0);  // one SIGCHLD, late in the wait
  start = now();
  EXPECT(epoll_wait(epoll_create1(0), &event, 1, 500) == 0 && now() - start > 0.495 && now() - start < 0.89);
}

CASE(job_control) {
  handle(SIGINT);
  int pipes[2];
  char byte;
  OK(pipe(pipes));
  pid_t child = fork();
  if (child == 0) raise(SIGSTOP), _exit(write(pipes[1], "", 1) + read(pipes[0], &byte, 0) + pause());
  EXPECT(WIFSTOPPED(statusOf(child, WUNTRACED)));
  OK(fcntl(pipes[0], F_SETFL, O_NONBLOCK));
  usleep(50000);
  EXPECT(read(pipes[0], &byte, 1) == -1);
  OK(kill(child, SIGCONT));
  EXPECT(WIFCONTINUED(statusOf(child, WCONTINUED)));
  while (read(pipes[0], &byte, 1) != 1) usleep(1000);
  OK(kill(child, SIGTERM));
  EXPECT(WTERMSIG(statusOf(child)) == SIGTERM);
}

// As gdb starts a program, as it attaches to one, and as strace does.
CASE(debuggers) {
  handle(SIGINT);
  for (auto request : {PTRACE_TRACEME, PTRACE_ATTACH, PTRACE_SEIZE}) {
    pid_t child = fork();
    if (child == 0) {
      if (request == PTRACE_TRACEME) OK(ptrace(request, 0, 0, 0) || raise(SIGSTOP));
      handle(SIGUSR1);
      for (;;) pause();
    }
    if (request != PTRACE_TRACEME) OK(ptrace(request, child, 0, 0));
    if (request == PTRACE_SEIZE) OK(ptrace(PTRACE_INTERRUPT, child, 0, 0));
    EXPECT(WIFSTOPPED(statusOf(child)));
    OK(ptrace(PTRACE_CONT, child, 0, 0));
    OK(kill(child, SIGKILL));
    EXPECT(WTERMSIG(statusOf(child)) == SIGKILL);
  }
}

// A debugger outside the run can attach to whatever softwave has no need to trace.
CASE(untraced) {
  handle(SIGSEGV), handle(SIGINT, SA_RESTART);
  EXPECT(chdir("/dev/dri") == 0 || errno == ENOENT);
  EXPECT(tracer() == 0);
}

CASE(exec_from_a_thread) {
  handle(SIGINT);
  std::thread([] { execl("/proc/self/exe", "signals", "untraced", nullptr); }).join();
  EXPECT(false);
}

// It waits for Ctrl-Z, and does as a pager would.
CASE(suspends_itself) {
  sigset_t stop = {}, none = {};
  sigaddset(&stop, SIGTSTP);
  OK(sigprocmask(SIG_BLOCK, &stop, nullptr));
  handle(SIGTSTP);
  puts("ready");
  sigsuspend(&none);
  signal(SIGTSTP, SIG_DFL);
  OK(sigprocmask(SIG_UNBLOCK, &stop, nullptr));
  raise(SIGTSTP);
}

// Runs a command as a container would whose seccomp profile lacks ptrace.
CASE(refuse_ptrace) {
  sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  sock_fprog program = {4, code};
  OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
  OK(execl("/bin/sh", "sh", "-c", getenv("COMMAND"), nullptr));
}

CASE(leak) {
  handle(SIGINT);
  std::thread([] { for (int i = 0; i < 10; i++) *(volatile char *)malloc(1000) = 1; }).join();
}
