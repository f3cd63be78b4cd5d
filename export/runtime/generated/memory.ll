@free_idle_scratch_entry = internal global ptr @free_idle_scratch, section ".fini_array.00101", align 8
@kiln_scratch_1 = weak global ptr null, align 8
@llvm.compiler.used = appending global [1 x ptr] [ptr @free_idle_scratch_entry], section "llvm.metadata"
define ptr @kiln_allocate(i64 noundef %0) local_unnamed_addr {
  %2 = alloca ptr, align 8
  %3 = icmp ugt i64 %0, 2097151
  %4 = select i1 %3, i64 2097152, i64 64
  %5 = icmp eq i64 %0, 0
  %6 = select i1 %3, i64 -2097152, i64 -64
  %7 = add i64 %0, -1
  %8 = add i64 %7, %4
  %9 = and i64 %8, %6
  %10 = select i1 %5, i64 64, i64 %9
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %2)
  store ptr null, ptr %2, align 8
  %11 = call i32 @posix_memalign(ptr noundef nonnull %2, i64 noundef %4, i64 noundef %10)
  %12 = icmp eq i32 %11, 0
  br i1 %12, label %13, label %19
13:
  br i1 %3, label %14, label %17
14:
  %15 = load ptr, ptr %2, align 8
  %16 = call i32 @madvise(ptr noundef %15, i64 noundef %9, i32 noundef 14)
  br label %17
17:
  %18 = load ptr, ptr %2, align 8
  br label %19
19:
  %20 = phi ptr [ %18, %17 ], [ null, %1 ]
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %2)
  ret ptr %20
}
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture)
declare i32 @posix_memalign(ptr noundef, i64 noundef, i64 noundef) local_unnamed_addr
declare i32 @madvise(ptr noundef, i64 noundef, i32 noundef) local_unnamed_addr
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)
define ptr @kiln_borrow_scratch(i64 noundef %0) local_unnamed_addr {
  %2 = load atomic i64, ptr @kiln_scratch_1 acquire, align 8
  %3 = inttoptr i64 %2 to ptr
  br label %4
4:
  %5 = phi ptr [ %3, %1 ], [ %15, %14 ]
  %6 = icmp eq ptr %5, null
  br i1 %6, label %16, label %7
7:
  %8 = getelementptr inbounds i8, ptr %5, i64 8
  %9 = load atomic i8, ptr %8 monotonic, align 8
  %10 = trunc i8 %9 to i1
  br i1 %10, label %14, label %11
11:
  %12 = atomicrmw xchg ptr %8, i8 1 acquire, align 8
  %13 = trunc i8 %12 to i1
  br i1 %13, label %14, label %30
14:
  %15 = load ptr, ptr %5, align 8
  br label %4
16:
  %17 = tail call ptr @kiln_allocate(i64 noundef 32)
  %18 = icmp eq ptr %17, null
  br i1 %18, label %42, label %19
19:
  store ptr %3, ptr %17, align 8
  %20 = getelementptr inbounds i8, ptr %17, i64 8
  store i8 1, ptr %20, align 8
  %21 = getelementptr inbounds i8, ptr %17, i64 16
  store ptr null, ptr %21, align 8
  %22 = getelementptr inbounds i8, ptr %17, i64 24
  store i64 0, ptr %22, align 8
  %23 = ptrtoint ptr %17 to i64
  br label %24
24:
  %25 = phi i64 [ %29, %28 ], [ %2, %19 ]
  %26 = cmpxchg ptr @kiln_scratch_1, i64 %25, i64 %23 acq_rel acquire, align 8
  %27 = extractvalue { i64, i1 } %26, 1
  br i1 %27, label %30, label %28
28:
  %29 = extractvalue { i64, i1 } %26, 0
  store i64 %29, ptr %17, align 8
  br label %24
30:
  %31 = phi ptr [ %17, %24 ], [ %5, %11 ]
  %32 = getelementptr inbounds i8, ptr %31, i64 24
  %33 = load i64, ptr %32, align 8
  %34 = icmp ult i64 %33, %0
  br i1 %34, label %35, label %36
35:
  tail call fastcc void @replace_memory(ptr noundef nonnull %31, i64 noundef %0)
  br label %36
36:
  %37 = getelementptr inbounds i8, ptr %31, i64 16
  %38 = load ptr, ptr %37, align 8
  %39 = icmp eq ptr %38, null
  br i1 %39, label %40, label %42
40:
  %41 = getelementptr inbounds i8, ptr %31, i64 8
  store atomic i8 0, ptr %41 release, align 8
  br label %42
42:
  %43 = phi ptr [ null, %40 ], [ %31, %36 ], [ null, %16 ]
  ret ptr %43
}
define internal fastcc void @replace_memory(ptr nocapture noundef %0, i64 noundef %1) unnamed_addr {
  %3 = getelementptr inbounds i8, ptr %0, i64 16
  %4 = load ptr, ptr %3, align 8
  tail call void @free(ptr noundef %4)
  %5 = icmp eq i64 %1, 0
  br i1 %5, label %8, label %6
6:
  %7 = tail call ptr @kiln_allocate(i64 noundef %1)
  br label %8
8:
  %9 = phi ptr [ %7, %6 ], [ null, %2 ]
  store ptr %9, ptr %3, align 8
  %10 = icmp eq ptr %9, null
  %11 = select i1 %10, i64 0, i64 %1
  %12 = getelementptr inbounds i8, ptr %0, i64 24
  store i64 %11, ptr %12, align 8
  ret void
}
define void @kiln_return_scratch(ptr nocapture noundef writeonly %0) local_unnamed_addr {
  %2 = getelementptr inbounds i8, ptr %0, i64 8
  store atomic i8 0, ptr %2 release, align 8
  ret void
}
define internal void @free_idle_scratch() {
  %1 = load atomic i64, ptr @kiln_scratch_1 acquire, align 8
  %2 = inttoptr i64 %1 to ptr
  br label %3
3:
  %4 = phi ptr [ %2, %0 ], [ %15, %14 ]
  %5 = icmp eq ptr %4, null
  br i1 %5, label %16, label %6
6:
  %7 = getelementptr inbounds i8, ptr %4, i64 8
  %8 = load atomic i8, ptr %7 monotonic, align 8
  %9 = trunc i8 %8 to i1
  br i1 %9, label %14, label %10
10:
  %11 = atomicrmw xchg ptr %7, i8 1 acquire, align 8
  %12 = trunc i8 %11 to i1
  br i1 %12, label %14, label %13
13:
  tail call fastcc void @replace_memory(ptr noundef nonnull %4, i64 noundef 0)
  store atomic i8 0, ptr %7 release, align 8
  br label %14
14:
  %15 = load ptr, ptr %4, align 8
  br label %3
16:
  ret void
}
declare void @free(ptr noundef) local_unnamed_addr
