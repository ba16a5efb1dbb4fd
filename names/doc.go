// Package names defines the ids, file names and directories of a SteadQ/1 queue.
// It does no I/O. The grammar is in spec/names.md.
//
// A job's whole state is in its path: [Layout.Path] builds one and [Layout.Parse]
// checks one. File names are strictly lower case; ids typed by a user may be in either case.
package names
