// Package bench times Flotilla beside OpenTofu, Terraform, Pulumi and the providers'
// own cost, on the same work in one run, and checks what each of them made. It
// prints Markdown tables of medians.
//
//	make bench                                        everything; over an hour
//	make bench BENCH=Shapes/flat-2000 BENCHFLAGS='-repeats 5 -peers tofu'
//	make bench BENCHFLAGS='-scale 0.02 -repeats 1'    a quick proof, not figures
//	make bench BENCH=Shapes BENCHFLAGS='-peers= -older /path/to/flotilla'
//
// The benchmarks are Shapes, Pulumi, Checkpoints, OneChange, CriticalPath, SharedParent, IPSets,
// VMs, Workers, LookingFirst, Bucket, Estate, ManyStacks, Reads, Rate, Growth and Page. CPU and bytes written cover a command and all
// that it starts; memory is the peak of the largest of those processes.
package bench
