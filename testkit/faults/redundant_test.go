package faults

// redundancy explains why no crash state of the model shows that a barrier is missing.
type redundancy struct{ barrier, why string }

var redundant = []redundancy{
	{`: sync (/srv/other/)?tmp/BOOT/SHARD #`,
		"it drops the temporary name of a record, which would be swept and harms nothing"},
	{`^init`,
		"init can be repeated from wherever it stopped, and it syncs each new inode for the sake of ext4 without a journal"},
	{`^inherit-(watermark|pause|intent):|^resolve-ack-destination:`,
		"it writes again what a failed or missing fsync may have left, and here another barrier does so too"},
	{`^key(-outlived|-until-leased)?: sync ext #1`,
		"one job is whole without its commit record, since its key's record comes before it"},
	{`^(key|group-|atomic|requeue-|remove-member)[a-z-]*: sync ext #[2-6]|^reset-clock: sync ext #3`,
		"it drops a finished record, and one that comes back is carried out again"},
	{`^(key-swept|receipt-expire-member): sync (tmp|ext)`,
		"it clears the flag for keys and groups, or their empty directories; a sweep does so again"},
	{`^remove-member: sync ext/keys/`, "a key's record that comes back names a job that is gone"},
	{`^remove-receipt: sync ext/keys/`, "the ack has recorded its time already; remove-receipt-unrecorded needs it"},
	{`^key-duplicate.*TEMP`, "the file is synced before the key is looked up, and then discarded"},
	{`^receipt-compact.*: sync receipts/`, "a receipt that comes back whole is as good as a compact one"},
	{`^result-after-kill: sync ext/output/results/`,
		"it writes again what a killed holder left; result-after-failed-barrier shows the need"},
	{`^result-(expire|swept): sync (tmp|ext)`,
		"a result that comes back is swept again, and receipt-expire checks the record of what is forgotten"},
	{`^schedule-fire[a-z-]*: sync ext/(schedules/staged|intent) #2|^schedule-fire-unfinished: sync ext/schedules/staged`,
		"it drops a staged name, which the job's first claim, or whoever finishes the firing, drops again"},
	{`^schedule-fire[a-z-]*: sync ext/schedules/records #2|^schedule-fire-keyed: sync ext #8`,
		"it ends a firing or its intent, and one that comes back is finished again"},
	{`^schedule-fire-unfinished: sync ext/schedules/records #1`,
		"it writes again what a failed fsync may have left, and here another barrier does so too"},
	{`^(order-first|rate-claim|rate-of-queue|config-full): sync tmp/BOOT/SHARD/TEMP #1`,
		"a damaged epoch, log of claims or choice of barriers is read in the way that is safe"},
	{`^order-(requeue|remove): sync tmp/BOOT/SHARD/TEMP #1`, "receipt-expire checks the record of what is forgotten"},
	{`^order-(requeue|remove): sync ext #3|^order-requeue: sync ext/intent #2`,
		"it ends an intent, and one that comes back is finished again"},
	{`^ack-on-a-full-disk: sync ext #`, "a piece of the reserve that comes back only takes up space"},
}
