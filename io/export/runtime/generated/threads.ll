%struct.Pool = type { i8, i8, ptr }
%struct.sigset_t = type { [16 x i64] }
%struct.Loop = type { ptr, ptr, i64, i32, i64 }
%struct.timespec = type { i64, i64 }
@has_hired = internal unnamed_addr global i8 0, align 1
@kiln_pool_1 = weak global %struct.Pool zeroinitializer, align 64
@hire.kFaults = internal unnamed_addr constant [4 x i32] [i32 11, i32 7, i32 4, i32 8], align 16
@.str = private unnamed_addr constant [5 x i8] c"kiln\00", align 1
@kiln_futex_call = external local_unnamed_addr constant i64, align 8
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 101, ptr @watch_for_forks, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @retire_helpers, ptr null }]
define void @kiln_parallel_for(ptr noundef %0, ptr noundef %1, i64 noundef %2) local_unnamed_addr {
  %4 = alloca %struct.sigset_t, align 8
  %5 = alloca %struct.sigset_t, align 8
  %6 = alloca %struct.Loop, align 8
  %7 = getelementptr inbounds i8, ptr %0, i64 64
  %8 = load ptr, ptr %7, align 8
  call void @llvm.lifetime.start.p0(i64 40, ptr nonnull %6)
  store ptr %0, ptr %6, align 8
  %9 = getelementptr inbounds i8, ptr %6, i64 8
  store ptr %1, ptr %9, align 8
  %10 = getelementptr inbounds i8, ptr %6, i64 16
  store i64 %2, ptr %10, align 8
  %11 = getelementptr inbounds i8, ptr %6, i64 24
  %12 = getelementptr inbounds i8, ptr %0, i64 40
  %13 = load i64, ptr %12, align 8
  %14 = tail call i64 @llvm.smin.i64(i64 %13, i64 %2)
  %15 = trunc i64 %14 to i32
  store i32 %15, ptr %11, align 8
  %16 = getelementptr inbounds i8, ptr %6, i64 32
  store i64 0, ptr %16, align 8
  %17 = icmp sgt i32 %15, 1
  br i1 %17, label %18, label %92
18:
  %19 = getelementptr inbounds i8, ptr %8, i64 32
  %20 = load ptr, ptr %19, align 8
  %21 = icmp eq ptr %20, null
  br i1 %21, label %25, label %22
22:
  %23 = getelementptr inbounds i8, ptr %8, i64 40
  %24 = load ptr, ptr %23, align 8
  call void %20(ptr noundef %24, i32 noundef %15, ptr noundef nonnull @job, ptr noundef nonnull %6)
  call fastcc void @take_part(ptr noundef nonnull %6, i32 noundef 0)
  br label %99
25:
  %26 = load atomic i8, ptr @kiln_pool_1 monotonic, align 64
  %27 = trunc i8 %26 to i1
  br i1 %27, label %92, label %28
28:
  %29 = atomicrmw xchg ptr @kiln_pool_1, i8 1 acquire, align 64
  %30 = trunc i8 %29 to i1
  br i1 %30, label %92, label %31
31:
  %32 = phi i32 [ %34, %71 ], [ 0, %28 ]
  %33 = phi ptr [ %76, %71 ], [ getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), %28 ]
  %34 = add nuw nsw i32 %32, 1
  %35 = load i32, ptr %11, align 8
  %36 = icmp slt i32 %34, %35
  br i1 %36, label %37, label %78
37:
  %38 = load ptr, ptr %33, align 8
  %39 = icmp eq ptr %38, null
  br i1 %39, label %40, label %71
40:
  %41 = load i8, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1, !noundef !4
  %42 = trunc nuw i8 %41 to i1
  br i1 %42, label %77, label %43
43:
  %44 = call ptr @kiln_allocate(i64 noundef 32)
  %45 = icmp eq ptr %44, null
  br i1 %45, label %77, label %46
46:
  store i32 0, ptr %44, align 8
  %47 = getelementptr inbounds i8, ptr %44, i64 4
  store i32 %34, ptr %47, align 4
  %48 = getelementptr inbounds i8, ptr %44, i64 8
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(24) %48, i8 0, i64 24, i1 false)
  call void @llvm.lifetime.start.p0(i64 128, ptr nonnull %4)
  call void @llvm.lifetime.start.p0(i64 128, ptr nonnull %5)
  %49 = call i32 @sigfillset(ptr noundef nonnull %4)
  br label %50
50:
  %51 = phi i64 [ 0, %46 ], [ %66, %62 ]
  %52 = icmp eq i64 %51, 4
  br i1 %52, label %53, label %62
53:
  %54 = call i32 @pthread_sigmask(i32 noundef 2, ptr noundef nonnull %4, ptr noundef nonnull %5)
  %55 = getelementptr inbounds i8, ptr %44, i64 24
  %56 = call i32 @pthread_create(ptr noundef nonnull %55, ptr noundef null, ptr noundef nonnull @serve, ptr noundef nonnull %44)
  %57 = icmp ne i32 %56, 0
  %58 = zext i1 %57 to i8
  store i8 %58, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1
  %59 = call i32 @pthread_sigmask(i32 noundef 2, ptr noundef nonnull %5, ptr noundef null)
  %60 = load i8, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1, !noundef !4
  %61 = trunc nuw i8 %60 to i1
  br i1 %61, label %67, label %68
62:
  %63 = getelementptr inbounds [4 x i32], ptr @hire.kFaults, i64 0, i64 %51
  %64 = load i32, ptr %63, align 4
  %65 = call i32 @sigdelset(ptr noundef nonnull %4, i32 noundef %64)
  %66 = add nuw nsw i64 %51, 1
  br label %50
67:
  call void @free(ptr noundef nonnull %44)
  call void @llvm.lifetime.end.p0(i64 128, ptr nonnull %5)
  call void @llvm.lifetime.end.p0(i64 128, ptr nonnull %4)
  br label %77
68:
  %69 = load i64, ptr %55, align 8
  %70 = call i32 @pthread_setname_np(i64 noundef %69, ptr noundef nonnull @.str)
  store atomic i8 1, ptr @has_hired monotonic, align 1
  call void @llvm.lifetime.end.p0(i64 128, ptr nonnull %5)
  call void @llvm.lifetime.end.p0(i64 128, ptr nonnull %4)
  store ptr %44, ptr %33, align 8
  br label %71
71:
  %72 = phi ptr [ %44, %68 ], [ %38, %37 ]
  %73 = getelementptr inbounds i8, ptr %72, i64 8
  store ptr %6, ptr %73, align 8
  %74 = load ptr, ptr %33, align 8
  call fastcc void @announce(ptr noundef %74, i32 noundef 2, i32 noundef 1)
  %75 = load ptr, ptr %33, align 8
  %76 = getelementptr inbounds i8, ptr %75, i64 16
  br label %31
77:
  store ptr null, ptr %33, align 8
  br label %78
78:
  call fastcc void @take_part(ptr noundef nonnull %6, i32 noundef 0)
  br label %79
79:
  %80 = phi i32 [ %32, %78 ], [ %83, %89 ]
  %81 = phi ptr [ getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), %78 ], [ %90, %89 ]
  %82 = load ptr, ptr %81, align 8
  %83 = add nsw i32 %80, -1
  %84 = icmp sgt i32 %80, 0
  br i1 %84, label %85, label %91
85:
  %86 = cmpxchg ptr %82, i32 2, i32 0 seq_cst seq_cst, align 8
  %87 = extractvalue { i32, i1 } %86, 1
  br i1 %87, label %89, label %88
88:
  call fastcc void @wait_while(ptr noundef %82, i32 noundef 3, i32 noundef 4)
  br label %89
89:
  %90 = getelementptr inbounds i8, ptr %82, i64 16
  br label %79
91:
  store atomic i8 0, ptr @kiln_pool_1 release, align 64
  br label %99
92:
  %93 = tail call i64 @llvm.smax.i64(i64 %2, i64 0)
  br label %94
94:
  %95 = phi i64 [ 0, %92 ], [ %98, %97 ]
  %96 = icmp eq i64 %95, %93
  br i1 %96, label %99, label %97
97:
  tail call void %1(ptr noundef %0, i64 noundef %95, i64 noundef 0)
  %98 = add nuw i64 %95, 1
  br label %94
99:
  call void @llvm.lifetime.end.p0(i64 40, ptr nonnull %6)
  ret void
}
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture)
define internal void @job(ptr nocapture noundef %0, i32 noundef %1) {
  %3 = icmp sgt i32 %1, -1
  br i1 %3, label %4, label %9
4:
  %5 = getelementptr inbounds i8, ptr %0, i64 24
  %6 = load i32, ptr %5, align 8
  %7 = icmp sgt i32 %6, %1
  br i1 %7, label %8, label %9
8:
  tail call fastcc void @take_part(ptr noundef nonnull %0, i32 noundef %1)
  br label %9
9:
  ret void
}
define internal fastcc void @take_part(ptr nocapture noundef %0, i32 noundef %1) unnamed_addr {
  %3 = getelementptr inbounds i8, ptr %0, i64 32
  %4 = getelementptr inbounds i8, ptr %0, i64 16
  %5 = getelementptr inbounds i8, ptr %0, i64 8
  %6 = sext i32 %1 to i64
  br label %7
7:
  %8 = atomicrmw add ptr %3, i64 1 monotonic, align 8
  %9 = load i64, ptr %4, align 8
  %10 = icmp slt i64 %8, %9
  br i1 %10, label %12, label %11
11:
  ret void
12:
  %13 = load ptr, ptr %5, align 8
  %14 = load ptr, ptr %0, align 8
  tail call void %13(ptr noundef %14, i64 noundef %8, i64 noundef %6)
  br label %7
}
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)
define internal void @watch_for_forks() {
  %1 = tail call i32 @pthread_atfork(ptr noundef null, ptr noundef null, ptr noundef nonnull @abandon_pool)
  ret void
}
declare i32 @pthread_atfork(ptr noundef, ptr noundef, ptr noundef) local_unnamed_addr
define internal void @abandon_pool() {
  store i8 0, ptr @kiln_pool_1, align 64
  store i8 0, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1
  store ptr null, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), align 8
  ret void
}
define internal void @retire_helpers() {
  %1 = load atomic i8, ptr @has_hired monotonic, align 1
  %2 = trunc nuw i8 %1 to i1
  br i1 %2, label %3, label %27
3:
  %4 = tail call fastcc i64 @nanoseconds()
  %5 = add nsw i64 %4, 2000000000
  br label %6
6:
  %7 = load atomic i8, ptr @kiln_pool_1 monotonic, align 64
  %8 = trunc i8 %7 to i1
  br i1 %8, label %12, label %9
9:
  %10 = atomicrmw xchg ptr @kiln_pool_1, i8 1 acquire, align 64
  %11 = trunc i8 %10 to i1
  br i1 %11, label %12, label %17
12:
  %13 = tail call fastcc i64 @nanoseconds()
  %14 = icmp sgt i64 %13, %5
  br i1 %14, label %27, label %15
15:
  %16 = tail call i32 @sched_yield()
  br label %6
17:
  %18 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), align 8
  %19 = icmp eq ptr %18, null
  br i1 %19, label %20, label %21
20:
  store atomic i8 0, ptr @kiln_pool_1 release, align 64
  br label %27
21:
  tail call fastcc void @announce(ptr noundef nonnull %18, i32 noundef 5, i32 noundef 1)
  %22 = getelementptr inbounds i8, ptr %18, i64 24
  %23 = load i64, ptr %22, align 8
  %24 = tail call i32 @pthread_join(i64 noundef %23, ptr noundef null)
  %25 = getelementptr inbounds i8, ptr %18, i64 16
  %26 = load ptr, ptr %25, align 8
  store ptr %26, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), align 8
  tail call void @free(ptr noundef nonnull %18)
  br label %17
27:
  ret void
}
define internal fastcc i64 @nanoseconds() unnamed_addr {
  %1 = alloca %struct.timespec, align 8
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %1)
  %2 = call i32 @clock_gettime(i32 noundef 1, ptr noundef nonnull %1)
  %3 = load i64, ptr %1, align 8
  %4 = mul nsw i64 %3, 1000000000
  %5 = getelementptr inbounds i8, ptr %1, i64 8
  %6 = load i64, ptr %5, align 8
  %7 = add nsw i64 %4, %6
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %1)
  ret i64 %7
}
declare i32 @sched_yield() local_unnamed_addr
define internal fastcc void @announce(ptr noundef %0, i32 noundef %1, i32 noundef %2) unnamed_addr {
  %4 = atomicrmw xchg ptr %0, i32 %1 seq_cst, align 8
  %5 = icmp eq i32 %4, %2
  br i1 %5, label %6, label %7
6:
  tail call fastcc void @futex(ptr noundef %0, i64 noundef 129, i64 noundef 2)
  br label %7
7:
  ret void
}
declare i32 @pthread_join(i64 noundef, ptr noundef) local_unnamed_addr
declare void @free(ptr noundef) local_unnamed_addr
define internal fastcc void @wait_while(ptr noundef %0, i32 noundef %1, i32 noundef %2) unnamed_addr {
  %4 = tail call fastcc i64 @nanoseconds()
  %5 = add nsw i64 %4, 100000
  br label %6
6:
  %7 = phi i32 [ 0, %3 ], [ %15, %14 ]
  %8 = icmp eq i32 %7, 32
  br i1 %8, label %16, label %9
9:
  %10 = load atomic i32, ptr %0 seq_cst, align 8
  %11 = icmp eq i32 %10, %1
  br i1 %11, label %12, label %28
12:
  tail call void @kiln_relax()
  %13 = add nuw nsw i32 %7, 1
  br label %14
14:
  %15 = phi i32 [ %13, %12 ], [ 0, %16 ]
  br label %6
16:
  %17 = tail call fastcc i64 @nanoseconds()
  %18 = icmp slt i64 %17, %5
  br i1 %18, label %14, label %19
19:
  %20 = cmpxchg ptr %0, i32 %1, i32 %2 seq_cst seq_cst, align 8
  %21 = extractvalue { i32, i1 } %20, 1
  br i1 %21, label %22, label %28
22:
  %23 = zext nneg i32 %2 to i64
  br label %24
24:
  %25 = load atomic i32, ptr %0 seq_cst, align 8
  %26 = icmp eq i32 %25, %2
  br i1 %26, label %27, label %28
27:
  tail call fastcc void @futex(ptr noundef nonnull %0, i64 noundef 128, i64 noundef %23)
  br label %24
28:
  ret void
}
declare ptr @kiln_allocate(i64 noundef) local_unnamed_addr
declare void @llvm.memset.p0.i64(ptr nocapture writeonly, i8, i64, i1 immarg)
declare i32 @sigfillset(ptr noundef) local_unnamed_addr
declare i32 @sigdelset(ptr noundef, i32 noundef) local_unnamed_addr
declare i32 @pthread_sigmask(i32 noundef, ptr noundef, ptr noundef) local_unnamed_addr
declare i32 @pthread_create(ptr noundef, ptr noundef, ptr noundef, ptr noundef) local_unnamed_addr
define internal noalias noundef ptr @serve(ptr noundef %0) {
  %2 = getelementptr inbounds i8, ptr %0, i64 8
  %3 = getelementptr inbounds i8, ptr %0, i64 4
  br label %4
4:
  %5 = load atomic i32, ptr %0 seq_cst, align 8
  %6 = icmp eq i32 %5, 5
  br i1 %6, label %14, label %7
7:
  tail call fastcc void @wait_while(ptr noundef nonnull %0, i32 noundef 0, i32 noundef 1)
  %8 = cmpxchg ptr %0, i32 2, i32 3 seq_cst seq_cst, align 8
  %9 = extractvalue { i32, i1 } %8, 1
  br i1 %9, label %10, label %13
10:
  %11 = load ptr, ptr %2, align 8
  %12 = load i32, ptr %3, align 4
  tail call fastcc void @take_part(ptr noundef %11, i32 noundef %12)
  tail call fastcc void @announce(ptr noundef nonnull %0, i32 noundef 0, i32 noundef 4)
  br label %13
13:
  br label %4
14:
  ret ptr null
}
declare i32 @pthread_setname_np(i64 noundef, ptr noundef) local_unnamed_addr
declare void @kiln_relax() local_unnamed_addr
define internal fastcc void @futex(ptr noundef %0, i64 noundef %1, i64 noundef %2) unnamed_addr {
  %4 = load i64, ptr @kiln_futex_call, align 8
  %5 = tail call i64 (i64, ...) @syscall(i64 noundef %4, ptr noundef %0, i64 noundef %1, i64 noundef %2, ptr noundef null, ptr noundef null, i64 noundef 0)
  ret void
}
declare i64 @syscall(i64 noundef, ...) local_unnamed_addr
declare i32 @clock_gettime(i32 noundef, ptr noundef) local_unnamed_addr
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)
