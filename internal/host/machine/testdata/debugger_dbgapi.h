// The debugger of debugger_kfd.h, made of AMD's library.
#include <amd-dbgapi/amd-dbgapi.h>
#include <fcntl.h>
#include <poll.h>

#define INFO(of, id, query, into) OK(amd_dbgapi_##of##_get_info(id, AMD_DBGAPI_##query, sizeof into, &into))

static amd_dbgapi_process_id_t process;

struct Wave {
  amd_dbgapi_wave_id_t id;
  u32 group[3], number;
  size_t lanes;
  Reason reason;
  u64 pc;

  Wave(amd_dbgapi_wave_id_t id) : id(id) {
    amd_dbgapi_wave_stop_reasons_t why;
    INFO(wave, id, WAVE_INFO_WORKGROUP_COORD, group);
    INFO(wave, id, WAVE_INFO_WAVE_NUMBER_IN_WORKGROUP, number);
    INFO(wave, id, WAVE_INFO_LANE_COUNT, lanes);
    INFO(wave, id, WAVE_INFO_PC, pc);
    INFO(wave, id, WAVE_INFO_STOP_REASON, why);
    reason = std::map<int, Reason>{
        {AMD_DBGAPI_WAVE_STOP_REASON_NONE, INTERRUPTED},       {AMD_DBGAPI_WAVE_STOP_REASON_BREAKPOINT, BREAKPOINT},
        {AMD_DBGAPI_WAVE_STOP_REASON_DEBUG_TRAP, BREAKPOINT},  {AMD_DBGAPI_WAVE_STOP_REASON_SINGLE_STEP, STEP},
        {AMD_DBGAPI_WAVE_STOP_REASON_WATCHPOINT, WATCHPOINT},  {AMD_DBGAPI_WAVE_STOP_REASON_MEMORY_VIOLATION, FAULT},
        {AMD_DBGAPI_WAVE_STOP_REASON_ILLEGAL_INSTRUCTION, ILLEGAL}}.at(why);
  }

  u32 scalar(int n) { return read('s', n, 0); }
  void setScalar(int n, u32 v) { OK(amd_dbgapi_write_register(id, named('s', n), 0, 4, &v)); }
  u32 vector(int n, int lane) { return read('v', n, lane); }
  void setVector(int n, int lane, u32 v) { OK(amd_dbgapi_write_register(id, named('v', n), 4 * lane, 4, &v)); }
  u32 memory(Space space, u32 at, int lane) {
    u32 v;
    amd_dbgapi_size_t size = 4;
    OK(amd_dbgapi_read_memory(process, id, lane, spaceOf(space), at, &size, &v));
    return v;
  }
  void setMemory(Space space, u32 at, int lane, u32 v) {
    amd_dbgapi_size_t size = 4;
    OK(amd_dbgapi_write_memory(process, id, lane, spaceOf(space), at, &size, &v));
  }
  void resume(bool step = false) { OK(amd_dbgapi_wave_resume(id, step ? AMD_DBGAPI_RESUME_MODE_SINGLE_STEP : AMD_DBGAPI_RESUME_MODE_NORMAL, AMD_DBGAPI_EXCEPTION_NONE)); }
  void passFault() { OK(amd_dbgapi_wave_resume(id, AMD_DBGAPI_RESUME_MODE_NORMAL, AMD_DBGAPI_EXCEPTION_WAVE_MEMORY_VIOLATION)); }

  u32 read(char file, int n, int lane) {
    u32 v;
    OK(amd_dbgapi_read_register(id, named(file, n), 4 * lane, 4, &v));
    return v;
  }
  amd_dbgapi_register_id_t named(char file, int n) {
    static std::map<std::string, amd_dbgapi_register_id_t> all;
    size_t count = 0;
    amd_dbgapi_register_id_t *list;
    if (all.empty()) OK(amd_dbgapi_wave_register_list(id, &count, &list));
    for (char *name; count--; all[name] = list[count]) INFO(register, list[count], REGISTER_INFO_NAME, name);
    return all.at(file + std::to_string(n));
  }
  amd_dbgapi_address_space_id_t spaceOf(Space space) {
    amd_dbgapi_architecture_id_t architecture;
    amd_dbgapi_address_space_id_t found;
    INFO(wave, id, WAVE_INFO_ARCHITECTURE, architecture);
    OK(amd_dbgapi_dwarf_address_space_to_address_space(architecture, space == LDS ? 3 : 5, &found));
    return found;
  }
};

struct Debugger {
  Debugger() {
    static int self = open("/proc/self/mem", O_RDWR);
    static amd_dbgapi_callbacks_t callbacks = {
        malloc, free,
        [](auto, auto query, size_t, void *value) {
          if (query != AMD_DBGAPI_CLIENT_PROCESS_INFO_OS_PID) return AMD_DBGAPI_STATUS_ERROR_NOT_AVAILABLE;
          *(pid_t *)value = getpid();
          return AMD_DBGAPI_STATUS_SUCCESS;
        },
        [](auto, auto, auto) { return AMD_DBGAPI_STATUS_SUCCESS; }, [](auto, auto) { return AMD_DBGAPI_STATUS_SUCCESS; },
        [](auto, auto address, amd_dbgapi_size_t *size, void *into, const void *from) {
          ssize_t done = from ? pwrite(self, from, *size, address) : pread(self, into, *size, address);
          *size = done;
          return done > 0 ? AMD_DBGAPI_STATUS_SUCCESS : AMD_DBGAPI_STATUS_ERROR_MEMORY_ACCESS;
        },
        [](auto, const char *message) { fprintf(stderr, "%s\n", message); }};
    OK(hipInit(0));
    amd_dbgapi_set_log_level(AMD_DBGAPI_LOG_LEVEL_WARNING);
    OK(amd_dbgapi_initialize(&callbacks));
    OK(amd_dbgapi_process_attach((amd_dbgapi_client_process_id_t)this, &process));
    pending();
  }
  ~Debugger() { OK(amd_dbgapi_process_detach(process)); }

  void watch(u32 *word, bool loads) {
    amd_dbgapi_watchpoint_id_t id;
    OK(amd_dbgapi_set_watchpoint(process, (u64)word, 4, loads ? AMD_DBGAPI_WATCHPOINT_KIND_LOAD : AMD_DBGAPI_WATCHPOINT_KIND_STORE_AND_RMW, &id));
  }

  std::vector<Wave> stopped() {
    pollfd notifier = {0, POLLIN};
    INFO(process, process, PROCESS_INFO_NOTIFIER, notifier.fd);
    for (;;) {
      OK(amd_dbgapi_process_set_progress(process, AMD_DBGAPI_PROGRESS_NO_FORWARD));
      if (auto all = pending(); !all.empty()) return all;
      run();
      char news[64];
      EXPECT(poll(&notifier, 1, -1) == 1 && read(notifier.fd, news, sizeof news) > 0);
    }
  }

  std::vector<Wave> interrupt() {
    size_t count;
    amd_dbgapi_wave_id_t *list;
    OK(amd_dbgapi_process_wave_list(process, &count, &list, nullptr));
    while (count--) OK(amd_dbgapi_wave_stop(list[count]));
    return pending();
  }
  void hold() {} // the library suspends a queue when it must
  void run() { OK(amd_dbgapi_process_set_progress(process, AMD_DBGAPI_PROGRESS_NORMAL)); }

  std::vector<Wave> pending() {
    std::vector<Wave> all;
    for (;;) {
      amd_dbgapi_event_id_t event;
      amd_dbgapi_event_kind_t kind;
      amd_dbgapi_wave_id_t wave;
      OK(amd_dbgapi_process_next_pending_event(process, &event, &kind));
      if (kind == AMD_DBGAPI_EVENT_KIND_NONE) return all;
      if (kind == AMD_DBGAPI_EVENT_KIND_WAVE_STOP) {
        INFO(event, event, EVENT_INFO_WAVE, wave);
        all.emplace_back(wave);
      }
      OK(amd_dbgapi_event_processed(event));
    }
  }
};
