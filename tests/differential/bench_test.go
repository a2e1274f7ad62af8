package differential

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/translate"
)

// counter lists the instructions that each dispatch runs, as profile counts them.
type counter struct {
	model        *model.Model
	watchers     count.Watchers
	instructions []float64
}

func (c *counter) Observe(d *engine.Dispatch) *engine.Observation {
	return count.NewKernel(c.model, &c.watchers).Observe(d, 1, func(r *count.Result) {
		c.instructions = append(c.instructions, float64(r.Counters[count.Instructions]))
	})
}

func (s *suite) instructions(b *testing.B, target, path string) []float64 {
	c := &counter{model: testkit.Must[*model.Model](b)(model.Find(target))}
	s.launch(b, c.model, path, engine.Options{Threads: 1, Observers: []engine.Observer{c}}, "")
	return c.instructions
}

// BenchmarkTranslation gives the speed of translation at -O3, and the geometric mean of the instructions that a case runs after it over those before.
func BenchmarkTranslation(b *testing.B) {
	s, all := runOnHost(b), pairs()
	for _, from := range slices.Sorted(maps.Keys(all)) {
		name, wave64 := strings.CutSuffix(from, "/64")
		b.Run(strings.Replace(from, "/", "w", 1), func(b *testing.B) {
			source := build(b, testkit.Must[*model.Model](b)(model.Find(name)), wave64, "-O3")
			object := testkit.Must[*codeobject.Object](b)(codeobject.Parse(testkit.Must[[]byte](b)(os.ReadFile(source))))
			before := s.instructions(b, name, source)
			for _, to := range all[from] {
				b.Run(to, func(b *testing.B) {
					path := filepath.Join(b.TempDir(), "out.co")
					for b.Loop() {
						r, err := translate.Object(object, to)
						if err != nil || os.WriteFile(path, r.Data, 0o666) != nil {
							b.Fatal("cannot translate: ", err)
						}
						b.SetBytes(int64(r.CodeBytes))
					}
					var sum float64
					for i, n := range s.instructions(b, to, path) {
						sum += math.Log(n / before[i])
					}
					b.ReportMetric(math.Exp(sum/float64(len(before))), "instructions/old")
				})
			}
		})
	}
}
