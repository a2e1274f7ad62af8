package timing

import "github.com/softwave-gpu/softwave/internal/host/interpose"

// The values of hipMemcpyKind that are no wait for the GPU.
const hostToDevice, deviceToDevice = 1, 3

// Starting prepares to see the calls of HIP that hold the host up, since a GPU is then idle until the host has given it more.
func (t *Timer) Starting(s *interpose.Setup) {
	m := t.pass.model
	follow := func(nanoseconds func(c *interpose.Call) int, names ...string) {
		for _, name := range names {
			s.Functions[name] = func(c *interpose.Call) uint64 {
				result := c.Forward()
				if card := t.last.Load(); card != nil {
					card.idle(nanoseconds(c))
				}
				return result
			}
		}
	}
	follow(func(*interpose.Call) int { return m.WaitNs },
		"hipDeviceSynchronize", "hipStreamSynchronize", "hipStreamSynchronize_spt", "hipEventSynchronize", "hipMemcpyDtoH", "hipMemcpyFromSymbol")
	follow(func(*interpose.Call) int { return m.UploadNs }, "hipMemcpyHtoD", "hipMemcpyToSymbol")
	follow(func(c *interpose.Call) int {
		switch uint32(c.Args[3]) {
		case hostToDevice:
			return m.UploadNs
		case deviceToDevice:
			return 0
		}
		return m.WaitNs
	}, "hipMemcpy", "hipMemcpy_spt", "hipMemcpyWithStream")
}
