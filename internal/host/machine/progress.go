package machine

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
)

const (
	longKernel  = 2 * time.Second
	redrawEvery = 250 * time.Millisecond
)

// showProgress keeps a line about the longest-running kernel on the log, if that is a terminal, until ctx ends.
func (r *reporter) showProgress(ctx context.Context, eng *engine.Engine, k *kfd.Driver) {
	log, isFile := r.config.Log.(*os.File)
	if !isFile || os.Getenv("TERM") == "dumb" {
		return
	}
	var named *engine.Dispatch
	var name string
	for ; ctx.Err() == nil; time.Sleep(redrawEvery) {
		size, err := unix.IoctlGetWinsize(int(log.Fd()), unix.TIOCGWINSZ)
		if err != nil {
			return
		}
		p, running := eng.Oldest()
		if !running || p.Elapsed < longKernel {
			r.status("")
			continue
		}
		if p.Dispatch != named {
			named, name = p.Dispatch, r.kernelName(k, p)
		}
		line := []rune(fmt.Sprintf("softwave: %v, %d of %d groups of %s", p.Elapsed.Truncate(time.Second), p.Done, p.Groups, name))
		if ctx.Err() == nil {
			r.status(string(line[:min(len(line), max(int(size.Col)-1, 60))]))
		}
	}
}

func (r *reporter) kernelName(k *kfd.Driver, running engine.Progress) string {
	for _, p := range k.Processes() {
		if &p.Space == running.Dispatch.Space {
			return r.config.Describer.Kernel(r.runtimes.Process(p.Image.PID), running.Dispatch)
		}
	}
	return "a kernel"
}

// status shows a line that the next one, or a message, replaces.
func (r *reporter) status(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replaceStatus(line)
}

func (r *reporter) replaceStatus(line string) {
	if line != "" || r.hasStatus {
		// The cursor goes back, so that what the program prints starts a line.
		_, _ = fmt.Fprint(r.config.Log, "\r\x1b[K", line, "\r")
	}
	r.hasStatus = line != ""
}
