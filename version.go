package softwave

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// The Makefile and scripts/dist have the linker set these.
var release, commit string

// archived is filled in by `git archive`, because .gitattributes asks for that.
const archived = "$Format:%H$"

// Version names the release of softwave, and the commit that it was built from.
func Version() string {
	info, _ := debug.ReadBuildInfo()
	return describeBuild(cmp.Or(info, new(debug.BuildInfo)), release, cmp.Or(commit, archived))
}

func describeBuild(info *debug.BuildInfo, release, commit string) string {
	const path, digits = "github.com/softwave-gpu/softwave", 12
	if strings.HasPrefix(commit, "$") {
		commit = ""
	}
	for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if version := cmp.Or(module.Replace, module).Version; module.Path == path && version != "(devel)" {
			release = cmp.Or(release, version)
		}
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	if info.Main.Path == path && commit == "" {
		if commit = settings["vcs.revision"]; settings["vcs.modified"] == "true" {
			commit += "-dirty"
		}
	}
	hash, dirty := strings.CutSuffix(commit, "-dirty")
	if commit = hash[:min(len(hash), digits)]; dirty {
		commit += ", with changes"
	}
	switch {
	case commit != "":
		return cmp.Or(release, "(devel)") + " (commit " + commit + ")"
	case release != "": // a module's version is a tag, or ends in its commit
		return release
	}
	return "(devel) (Go recorded no commit; build with make)"
}
