package race

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// Most of what is read is not written until every reader is known to have finished. So
// reads are only listed at first, and are put in their cells if a write does come.

// postponed is a read of some bytes, or else a batch that counts from there. A sketch also has other kinds, and scatters by their numbers.
type postponed struct {
	at        uint64
	size      uint32
	kind      Kind
	scattered bool
	batch     *Batch
	by        cell
}

const (
	// A buffer's logs start short and double. Together they hold no more bytes than the cells of its reads would, or than this many reads.
	shortestLog, longestLog, leastRoom = 16, 1 << 12, 1 << 17
	wordsEach                          = 2
)

// readLog is some of one thread's reads of a buffer. Others may look at the first count of them.
type readLog struct {
	shadow *Shadow
	run    *Run
	reads  []postponed
	count  atomic.Int32
}

// postpone lists a read, and says whether that will do.
func (w *Wave) postpone(s *Shadow, read postponed) bool {
	if s.shared {
		return w.sketches(Load) && w.sketch(read)
	}
	g, floor := w.group, uint64(w.floor(s))
	calm := func() bool { return s.writes.newest.Load() < floor && s.hurried.Load() < floor }
	if w.informed() || !calm() {
		return false
	}
	slot := &g.thread.logs[s.number%uint32(len(g.thread.logs))]
	if log := *slot; log == nil || log.shadow != s {
		*slot = w.newLog(s, shortestLog)
	} else if int(log.count.Load()) == len(log.reads) {
		*slot = w.newLog(s, min(2*len(log.reads), longestLog))
	}
	log := *slot
	n := log.count.Load()
	log.reads[n] = read
	log.count.Store(n + 1)
	return calm() // or else a writer may have looked too soon
}

// postponeRuns is postpone for all the runs of a load.
func (w *Wave) postponeRuns(s *Shadow, runs []span.Run, me cell) bool {
	if s.shared {
		return w.sketchRuns(Load, runs, me)
	}
	later := len(runs) <= fewRuns
	for i := 0; later && i < len(runs); i++ {
		later = w.postpone(s, postponed{at: runs[i].At, size: runs[i].Size, by: me})
	}
	return later
}

// longLogs holds the memory of those that have been dropped.
var longLogs = sync.Pool{New: func() any { return new([longestLog]postponed) }}

// dropLogs forgets the reads of the runs that all later work follows. The caller holds mu.
func (s *Shadow) dropLogs() {
	s.logs = slices.DeleteFunc(s.logs, func(l *readLog) bool {
		dropped := l.run.dropped.Load()
		if dropped && len(l.reads) == longestLog {
			longLogs.Put((*[longestLog]postponed)(l.reads))
		}
		return dropped
	})
}

func (w *Wave) newLog(s *Shadow, length int) *readLog {
	log := &readLog{shadow: s, run: w.group.thread.run}
	if length == longestLog {
		log.reads = longLogs.Get().(*[longestLog]postponed)[:]
	} else {
		log.reads = make([]postponed, length)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropLogs()
	held := 0
	for _, l := range s.logs {
		held += max(len(l.reads), longestLog/16) // so that the list stays short too
	}
	if held > max(int(s.size/4)/wordsEach, leastRoom) {
		s.hurried.raise(w.mark(s))
		s.recordLogs(0)
	}
	s.logged.raise(w.mark(s))
	s.logs = append(s.logs, log)
	return log
}

// recordPostponed comes between raising a shadow's newest write and looking at its reads.
func (s *Shadow) recordPostponed(floor cell) {
	if !s.shared && s.logged.Load() >= uint64(floor) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.recordLogs(floor)
	}
}

// recordLogs puts in their cells the reads of the runs that reach a floor. The caller holds mu.
func (s *Shadow) recordLogs(floor cell) {
	var thread Thread
	reader, rest := Wave{group: &Group{thread: &thread}}, cell(0)
	s.logs = slices.DeleteFunc(s.logs, func(log *readLog) bool {
		if thread.run = log.run; reader.mark(s) < floor {
			rest = max(rest, reader.mark(s))
			return false
		}
		reader.group.floor = log.run.floor()
		for i := range log.count.Load() {
			reader.stamp = log.reads[i].by
			reader.group.serial = reader.stamp.serial()
			reader.record(s, &log.reads[i])
		}
		return true
	})
	s.logged.Store(uint64(rest))
}

func (w *Wave) record(s *Shadow, read *postponed) {
	if read.batch == nil {
		w.recordReads(s, []span.Run{{At: read.at, Size: read.size}}, read.by)
		return
	}
	if !s.shared && !w.informed() && s.crowded.hasAll(w.group.thread.run.first, read.at, read.batch.Bytes) {
		return
	}
	for _, reads := range read.batch.reads {
		w.recordReads(s, span.Moved(w.group.thread.runs[:0], reads.Runs, read.at), read.by|reads.Site.bits())
	}
}
