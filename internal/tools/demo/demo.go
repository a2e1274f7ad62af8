// Package demo assembles a built-in kernel, runs it, and checks it against the host.
package demo

import (
	"context"
	_ "embed"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

// Source is the kernel's assembly.
//
//go:embed mandelbrot.asm
var Source string

const (
	target        = "gfx942"
	width, height = 76, 25
	limit         = 200
)

// Run draws the Mandelbrot set on a virtual GPU, and returns the picture with a line about it.
func Run(ctx context.Context, eng *engine.Engine) (string, error) {
	m, _ := model.Named(target)
	code, err := asm.Assemble(target, "mandelbrot.asm", []byte(Source))
	if err != nil {
		return "", err
	}
	object, err := codeobject.Parse(code)
	if err != nil {
		return "", err
	}
	program, err := launch.Load(eng, m, object)
	if err != nil {
		return "", err
	}
	defer program.Close()
	le := binary.LittleEndian
	counts := make([]byte, 4*width*height)
	err = program.Run(ctx, object.Kernels[0], launch.Line(height, width), launch.Argument{Buffer: counts},
		launch.Argument{Value: le.AppendUint32(nil, width)}, launch.Argument{Value: le.AppendUint32(nil, limit)})
	if err != nil {
		return "", err
	}
	var picture strings.Builder
	for y := range height {
		row := make([]byte, width)
		for x := range row {
			n := le.Uint32(counts[4*(y*width+x):])
			if want := steps(x, y); n != want {
				return "", fmt.Errorf("point (%d,%d) took %d steps on the GPU but %d on the host; this is a fault in softwave", x, y, n, want)
			}
			if row[x] = "  .,:-=+*"[min(n/2, 8)]; n == limit {
				row[x] = '@'
			}
		}
		picture.WriteString(strings.TrimRight(string(row), " ") + "\n")
	}
	fmt.Fprintf(&picture, "%d threads ran on a virtual %s (%s) with the %s engine, and all agree with the host.\n",
		width*height, m.Name, target, eng.Backend())
	return picture.String(), nil
}

// steps is the kernel on the host. The conversions keep Go from fusing operations.
func steps(x, y int) (n uint32) {
	cr, ci := float32(x)*0.0390625-2.125, float32(y)*0.09375-1.125
	for zr, zi := float32(0), float32(0); n < limit; n++ {
		rr, ii := float32(zr*zr), float32(zi*zi)
		if rr+ii > 4 {
			break
		}
		zr, zi = rr-ii+cr, float32(2*float32(zr*zi))+ci
	}
	return n
}
