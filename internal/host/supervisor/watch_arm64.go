package supervisor

// Only softwave's libraries ask for watchpoints, and those are for x86-64.

func (e *tracee) loadWatchpoints() {}
func (e *tracee) takeHits() uint64 { return 0 }
func (r *registers) top() uint64   { return r.Regs[30] }
