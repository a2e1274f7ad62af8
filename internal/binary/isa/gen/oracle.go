package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// question is machine code to disassemble.
type question struct {
	words layout.Words
	size  int
}

// answer is what LLVM makes of a question. The text is empty unless the bytes
// are exactly one instruction.
type answer struct {
	text      string
	canonical layout.Words // the instruction as LLVM encodes it again
}

// oracle asks llvm-mc in batches. A question that has not been put yet gets an
// empty answer and counts as a miss; the caller starts over after flush.
type oracle struct {
	target  target
	known   map[question]answer
	waiting []question
	misses  int
}

func (o *oracle) ask(q question) answer {
	a, ok := o.known[q]
	if !ok {
		o.waiting = append(o.waiting, q)
		o.misses++
	}
	return a
}

func (o *oracle) flush() error {
	batch := o.waiting
	o.waiting = nil
	return o.run(batch)
}

// divider is "s_add_u32 s77, s77, s77" in every generation; it parts the answers.
const divider = "[0x4d,0x4d,0x4d,0x80]\n"

func (o *oracle) run(batch []question) error {
	if len(batch) == 0 {
		return nil
	}
	var in bytes.Buffer
	for _, q := range batch {
		in.WriteByte('[')
		for i := range q.size {
			in.WriteString(strconv.Itoa(int(byte(q.words[i/4] >> (i % 4 * 8)))))
			in.WriteByte(' ')
		}
		in.WriteString("]\n" + divider)
	}
	cmd := exec.Command(*llvmMC, "-triple=amdgcn-amd-amdhsa", "-mcpu="+o.target.arch, "-mattr="+o.target.features(),
		"-disassemble", "-show-encoding")
	cmd.Stdin = &in
	cmd.Env = append(os.Environ(), "LLVM_DISABLE_SYMBOLIZATION=1")
	out, err := cmd.Output()
	if cmd.ProcessState == nil {
		return fmt.Errorf("cannot run %s: %w", *llvmMC, err)
	}
	if !cmd.ProcessState.Exited() { // a few bit patterns crash the disassembler
		if len(batch) == 1 {
			log.Printf("%s crashes on %x for %s", *llvmMC, batch[0].words, o.target.arch)
			o.known[batch[0]] = answer{}
			return nil
		}
		if err := o.run(batch[:len(batch)/2]); err != nil {
			return err
		}
		return o.run(batch[len(batch)/2:])
	}
	var found []string
	for line := range strings.Lines(string(out)) {
		switch {
		case strings.Contains(line, "s77, s77, s77"):
			o.known[batch[0]] = parseAnswer(found)
			batch, found = batch[1:], found[:0]
		case strings.Contains(line, "encoding: ["):
			found = append(found, line)
		}
	}
	if len(batch) > 0 {
		return fmt.Errorf("%s left %d questions about %s unanswered", *llvmMC, len(batch), o.target.arch)
	}
	return nil
}

func parseAnswer(lines []string) answer {
	if len(lines) != 1 {
		return answer{}
	}
	text, encoded, _ := strings.Cut(lines[0], "; encoding: [")
	a := answer{text: strings.TrimSpace(text)}
	list := strings.Split(strings.TrimRight(encoded, "]\n"), ",")
	if len(list) > 4*len(a.canonical) {
		return answer{}
	}
	for i, s := range list {
		b, _ := strconv.ParseUint(s, 0, 8)
		a.canonical[i/4] |= uint32(b) << (i % 4 * 8)
	}
	return a
}
