// Calls that fail.
#define IGNORE(call) (void)(call), (void)hipGetLastError()

CASE(group_too_large) {
  Raw<> data(2048);
  produce<<<1, bug ? 2048 : 1024>>>(data.p, 1);  //! api-error
  IGNORE(0);
}

CASE(too_much_lds) {
  Raw<> data(64);
  produce<<<1, 64, bug ? 200000 : 20000>>>(data.p, 1);  //! api-error
  IGNORE(0);
}

CASE(copy_from_nowhere) {
  Zeros<> from(64), to(64);
  IGNORE(hipMemcpy(to.p, bug ? nullptr : from.p, 256, hipMemcpyDeviceToDevice));  //! api-error
}

CASE(fill_of_nothing) {
  Zeros<> data(64);
  IGNORE(hipMemset(bug ? nullptr : data.p, 0, 256));  //! api-error
}

CASE(free_of_the_hosts_memory) {
  int own, *device;
  OK(hipMalloc(&device, 4));
  IGNORE(hipFree(bug ? &own : nullptr));  //! api-error
  OK(hipFree(device));
}

CASE(probes) {
  void* p;
  size_t size = 1ul << 44;
  while (hipMalloc(&p, size) != hipSuccess) size >>= 24;
  OK(hipFree(p));
  hipPointerAttribute_t attributes;
  IGNORE(hipPointerGetAttributes(&attributes, &size));
}
