package errs

import (
	"errors"
	"syscall"
)

// Remedy is a fixed word for what would put an error right. The library's messages say only what is
// wrong. A command finds the word through the error's method Remedy() string, and adds what to type.
type Remedy string

// The remedies. cmd/internal/advice has the text for each.
const (
	Repair      Remedy = "repair"
	Init        Remedy = "init"
	InitThere   Remedy = "init-there"
	AllowFS     Remedy = "allow-fs"
	Share       Remedy = "share"
	Resume      Remedy = "resume"
	Undrain     Remedy = "undrain"
	Configure   Remedy = "config"
	Inspect     Remedy = "inspect"
	ShowGroup   Remedy = "group"
	ListWorkers Remedy = "workers"
	EndLease    Remedy = "end-lease"
	Release     Remedy = "release"
	Remove      Remedy = "remove"
	Requeue     Remedy = "requeue"
	Block       Remedy = "block"
	WholeHandle Remedy = "whole-handle"
)

type remediable struct {
	error
	remedy Remedy
}

func (e *remediable) Unwrap() error  { return e.error }
func (e *remediable) Remedy() string { return string(e.remedy) }

// Errorf is [New] for an error that has this remedy.
func (r Remedy) Errorf(kind error, message string, args ...any) error {
	return &remediable{New(kind, message, args...), r}
}

// Remedy applies to a refused permission, and is otherwise empty.
func (e *systemError) Remedy() string {
	if errors.Is(e.errno, syscall.EACCES) {
		return string(Share)
	}
	return ""
}
