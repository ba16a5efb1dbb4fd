// Package repair holds the fault sweep of fsck's repairs. It stands apart from the sweep of the
// transitions because it starts from a queue that cannot be opened.
package repair
