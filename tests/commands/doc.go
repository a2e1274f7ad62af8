// Package commands tests the commands that work on code objects. Each script in
// testdata is what a user types and sees.
package commands
