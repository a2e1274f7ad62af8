package interp

// fence orders all earlier accesses before all later ones. An atomic of Go's would not: as a
// load-acquire and a store-release, it lets a later plain store pass an earlier one.
func fence()
