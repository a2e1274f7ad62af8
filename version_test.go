package softwave

import (
	"runtime/debug"
	"testing"
)

func TestEachKindOfBuildNamesItsCommit(t *testing.T) {
	const path, hash, pseudo = "github.com/softwave-gpu/softwave", "0123456789abcdef0123", "v0.0.0-20260101000000-0123456789ab"
	main, changed := debug.Module{Path: path, Version: "(devel)"}, []debug.BuildSetting{{Key: "vcs.revision", Value: hash}, {Key: "vcs.modified", Value: "true"}}
	for _, c := range []struct {
		info                  debug.BuildInfo
		release, commit, want string
	}{
		{debug.BuildInfo{Main: main}, "0.7", hash, "0.7 (commit 0123456789ab)"},
		{debug.BuildInfo{Main: main}, "", hash + "-dirty", "(devel) (commit 0123456789ab, with changes)"},
		{debug.BuildInfo{Main: main, Settings: changed}, "", "$Format", "(devel) (commit 0123456789ab, with changes)"},
		{debug.BuildInfo{Main: debug.Module{Path: path, Version: pseudo}}, "", "$Format", pseudo},
		{debug.BuildInfo{Main: debug.Module{Path: "other"}, Deps: []*debug.Module{{Path: path, Version: pseudo}}, Settings: changed}, "", "$Format", pseudo},
	} {
		if got := describeBuild(&c.info, c.release, c.commit); got != c.want {
			t.Errorf("got %q; wanted %q", got, c.want)
		}
	}
}
