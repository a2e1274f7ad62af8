package finding

import (
	"encoding/json"
	"io"

	"github.com/softwave-gpu/softwave/internal/tools/report"
)

type jsonFrame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Source   string `json:"source"`
}

type jsonPlace struct {
	Role        string      `json:"role,omitempty"`
	File        string      `json:"file"`
	Line        int         `json:"line"`
	Frames      []jsonFrame `json:"frames,omitempty"`
	Code        string      `json:"code"`
	Backtrace   []string    `json:"backtrace,omitempty"`
	Instruction string      `json:"instruction,omitempty"`
	Group       *[3]uint32  `json:"group,omitempty"`
	Thread      *[3]uint32  `json:"thread,omitempty"`
}

type jsonFinding struct {
	Kind    Kind   `json:"kind"`
	Kernel  string `json:"kernel"`
	Message string `json:"message"`
	Count   uint64 `json:"count"`
	jsonPlace
	Buffer  *Buffer     `json:"buffer,omitempty"`
	Related []jsonPlace `json:"related,omitempty"`
	Tools   []Kind      `json:"tools,omitempty"`
	Advice  string      `json:"advice,omitempty"`
	Target  string      `json:"target,omitempty"`
	Binary  string      `json:"binary,omitempty"`
}

func (p *Place) json(sources report.Sources) jsonPlace {
	out := jsonPlace{p.Role, p.Line().File, p.Line().Line, nil, p.Code, p.Backtrace, p.Instruction, p.Group, p.Thread}
	for _, f := range p.Frames {
		out.Frames = append(out.Frames, jsonFrame{f.Function, f.File, f.Line, sources.Line(f)})
	}
	return out
}

// sentence is the message, with the other places that it speaks of.
func (f *Finding) sentence() string {
	text := f.Message
	for _, p := range f.places()[1:] {
		text += "; " + p.Role + " at " + p.String()
	}
	return text
}

func (r *Report) writeJSON(w io.Writer) error {
	findings := []jsonFinding{}
	for _, f := range r.Findings {
		out := jsonFinding{f.Kind, f.Kernel, f.sentence(), f.Count.Load(), f.At.json(r.Sources), f.Buffer, nil, f.Tools, f.Advice, f.Target, ""}
		if f.Target != "" {
			out.Binary = f.Program
		}
		for _, p := range f.places()[1:] {
			out.Related = append(out.Related, p.json(r.Sources))
		}
		findings = append(findings, out)
	}
	return encode(w, struct {
		KernelsChecked uint64        `json:"kernels_checked"`
		KernelsLeftOut uint64        `json:"kernels_left_out"`
		Tools          []Kind        `json:"tools"`
		Suppressed     int           `json:"suppressed"`
		Findings       []jsonFinding `json:"findings"`
	}{r.KernelsChecked, r.KernelsLeftOut, append([]Kind{}, r.Tools...), r.Suppressed, findings})
}

func encode(w io.Writer, v any) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(v)
}
