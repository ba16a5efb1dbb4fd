// Package housekeeping tests recovery, the limits on receipts, and a full disk, through the public API.
package housekeeping
