package amdhsa

// Offsets in amd_queue_t, which the runtime keeps for each AQL queue, and its size.
const (
	QueueSharedAperture  = 64 // the high half of the address
	QueuePrivateAperture = 68 // the same
	QueueReadIndex       = 128
	QueueScratchRing     = 140 // COMPUTE_TMPRING_SIZE
	QueueScratchBase     = 160
	QueueScratchSize     = 168 // for one die
	QueueInactiveSignal  = 192
	QueueSize            = 256
)

// Offsets in amd_signal_t. A signal's handle is the address of one.
const (
	SignalValue   = 8
	SignalMailbox = 16 // the address that its event's ID is written to, or zero if it has no event
	SignalEventID = 24
	SignalStart   = 32 // when the packet that it completes began
	SignalEnd     = 40
)
