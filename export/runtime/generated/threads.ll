%struct.Pool = type { i8, i8, ptr }
%struct.sigset_t = type { [16 x i64] }
%struct.Loop = type { ptr, ptr, i32, i32, [40 x i8], [64 x %struct.Stretch] }
%struct.Stretch = type { i64, i64, [48 x i8] }
%struct.timespec = type { i64, i64 }
@watch_for_forks_entry = internal global ptr @watch_for_forks, section ".init_array.00101", align 8
@retire_helpers_entry = internal global ptr @retire_helpers, section ".fini_array.00101", align 8
@kiln_pool_1 = weak global %struct.Pool zeroinitializer, align 64
@hire.kFaults = internal unnamed_addr constant [4 x i32] [i32 11, i32 7, i32 4, i32 8], align 16
@.str = private unnamed_addr constant [5 x i8] c"kiln\00", align 1
@has_hired = internal unnamed_addr global i8 0, align 1
@kiln_futex_call = external local_unnamed_addr constant i64, align 8
@llvm.compiler.used = appending global [2 x ptr] [ptr @retire_helpers_entry, ptr @watch_for_forks_entry], section "llvm.metadata"
define void @kiln_parallel_for(ptr noundef %0, ptr noundef %1, i64 noundef %2) local_unnamed_addr {
  %4 = alloca %struct.sigset_t, align 8
  %5 = alloca %struct.sigset_t, align 8
  %6 = alloca %struct.Loop, align 64
  %7 = getelementptr inbounds i8, ptr %0, i64 64
  %8 = load ptr, ptr %7, align 8
  %9 = getelementptr inbounds i8, ptr %0, i64 40
  %10 = load i64, ptr %9, align 8
  %11 = tail call i64 @llvm.smin.i64(i64 %10, i64 %2)
  %12 = trunc i64 %11 to i32
  call void @llvm.lifetime.start.p0(i64 4160, ptr nonnull %6)
  %13 = icmp sgt i32 %12, 1
  br i1 %13, label %14, label %91
14:
  %15 = getelementptr inbounds i8, ptr %8, i64 32
  %16 = load ptr, ptr %15, align 8
  %17 = icmp eq ptr %16, null
  br i1 %17, label %22, label %18
18:
  call fastcc void @begin_loop(ptr noundef nonnull %6, ptr noundef nonnull %0, ptr noundef %1, i64 noundef %2, i32 noundef %12)
  %19 = load ptr, ptr %15, align 8
  %20 = getelementptr inbounds i8, ptr %8, i64 40
  %21 = load ptr, ptr %20, align 8
  call void %19(ptr noundef %21, i32 noundef %12, ptr noundef nonnull @job, ptr noundef nonnull %6)
  call fastcc void @take_part(ptr noundef nonnull %6, i32 noundef 0)
  br label %98
22:
  %23 = load atomic i8, ptr @kiln_pool_1 monotonic, align 64
  %24 = trunc i8 %23 to i1
  br i1 %24, label %91, label %25
25:
  %26 = atomicrmw xchg ptr @kiln_pool_1, i8 1 acquire, align 64
  %27 = trunc i8 %26 to i1
  br i1 %27, label %91, label %28
28:
  call fastcc void @begin_loop(ptr noundef nonnull %6, ptr noundef nonnull %0, ptr noundef %1, i64 noundef %2, i32 noundef %12)
  %29 = getelementptr inbounds i8, ptr %6, i64 16
  br label %30
30:
  %31 = phi i32 [ 0, %28 ], [ %33, %70 ]
  %32 = phi ptr [ getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), %28 ], [ %75, %70 ]
  %33 = add nuw nsw i32 %31, 1
  %34 = load i32, ptr %29, align 16
  %35 = icmp slt i32 %33, %34
  br i1 %35, label %36, label %77
36:
  %37 = load ptr, ptr %32, align 8
  %38 = icmp eq ptr %37, null
  br i1 %38, label %39, label %70
39:
  %40 = load i8, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1
  %41 = trunc nuw i8 %40 to i1
  br i1 %41, label %76, label %42
42:
  %43 = call ptr @kiln_allocate(i64 noundef 32)
  %44 = icmp eq ptr %43, null
  br i1 %44, label %76, label %45
45:
  store i32 0, ptr %43, align 8
  %46 = getelementptr inbounds i8, ptr %43, i64 4
  store i32 %33, ptr %46, align 4
  %47 = getelementptr inbounds i8, ptr %43, i64 8
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(24) %47, i8 0, i64 24, i1 false)
  call void @llvm.lifetime.start.p0(i64 128, ptr nonnull %4)
  call void @llvm.lifetime.start.p0(i64 128, ptr nonnull %5)
  %48 = call i32 @sigfillset(ptr noundef nonnull %4)
  br label %49
49:
  %50 = phi i64 [ 0, %45 ], [ %65, %61 ]
  %51 = icmp eq i64 %50, 4
  br i1 %51, label %52, label %61
52:
  %53 = call i32 @pthread_sigmask(i32 noundef 2, ptr noundef nonnull %4, ptr noundef nonnull %5)
  %54 = getelementptr inbounds i8, ptr %43, i64 24
  %55 = call i32 @pthread_create(ptr noundef nonnull %54, ptr noundef null, ptr noundef nonnull @serve, ptr noundef nonnull %43)
  %56 = icmp ne i32 %55, 0
  %57 = zext i1 %56 to i8
  store i8 %57, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1
  %58 = call i32 @pthread_sigmask(i32 noundef 2, ptr noundef nonnull %5, ptr noundef null)
  %59 = load i8, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1
  %60 = trunc nuw i8 %59 to i1
  br i1 %60, label %66, label %67
61:
  %62 = getelementptr inbounds [4 x i32], ptr @hire.kFaults, i64 0, i64 %50
  %63 = load i32, ptr %62, align 4
  %64 = call i32 @sigdelset(ptr noundef nonnull %4, i32 noundef %63)
  %65 = add nuw nsw i64 %50, 1
  br label %49
66:
  call void @free(ptr noundef nonnull %43)
  call void @llvm.lifetime.end.p0(i64 128, ptr nonnull %5)
  call void @llvm.lifetime.end.p0(i64 128, ptr nonnull %4)
  br label %76
67:
  %68 = load i64, ptr %54, align 8
  %69 = call i32 @pthread_setname_np(i64 noundef %68, ptr noundef nonnull @.str)
  store atomic i8 1, ptr @has_hired monotonic, align 1
  call void @llvm.lifetime.end.p0(i64 128, ptr nonnull %5)
  call void @llvm.lifetime.end.p0(i64 128, ptr nonnull %4)
  store ptr %43, ptr %32, align 8
  br label %70
70:
  %71 = phi ptr [ %43, %67 ], [ %37, %36 ]
  %72 = getelementptr inbounds i8, ptr %71, i64 8
  store ptr %6, ptr %72, align 8
  %73 = load ptr, ptr %32, align 8
  call fastcc void @announce(ptr noundef %73, i32 noundef 2, i32 noundef 1)
  %74 = load ptr, ptr %32, align 8
  %75 = getelementptr inbounds i8, ptr %74, i64 16
  br label %30
76:
  store ptr null, ptr %32, align 8
  br label %77
77:
  call fastcc void @take_part(ptr noundef nonnull %6, i32 noundef 0)
  br label %78
78:
  %79 = phi i32 [ %31, %77 ], [ %82, %88 ]
  %80 = phi ptr [ getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), %77 ], [ %89, %88 ]
  %81 = load ptr, ptr %80, align 8
  %82 = add nsw i32 %79, -1
  %83 = icmp sgt i32 %79, 0
  br i1 %83, label %84, label %90
84:
  %85 = cmpxchg ptr %81, i32 2, i32 0 seq_cst seq_cst, align 8
  %86 = extractvalue { i32, i1 } %85, 1
  br i1 %86, label %88, label %87
87:
  call fastcc void @wait_while(ptr noundef %81, i32 noundef 3, i32 noundef 4)
  br label %88
88:
  %89 = getelementptr inbounds i8, ptr %81, i64 16
  br label %78
90:
  store atomic i8 0, ptr @kiln_pool_1 release, align 64
  br label %98
91:
  %92 = tail call i64 @llvm.smax.i64(i64 %2, i64 0)
  br label %93
93:
  %94 = phi i64 [ 0, %91 ], [ %97, %96 ]
  %95 = icmp eq i64 %94, %92
  br i1 %95, label %98, label %96
96:
  tail call void %1(ptr noundef %0, i64 noundef %94, i64 noundef 0)
  %97 = add nuw i64 %94, 1
  br label %93
98:
  call void @llvm.lifetime.end.p0(i64 4160, ptr nonnull %6)
  ret void
}
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture)
define internal fastcc void @begin_loop(ptr nocapture noundef writeonly %0, ptr noundef %1, ptr noundef %2, i64 noundef %3, i32 noundef %4) unnamed_addr {
  store ptr %1, ptr %0, align 64
  %6 = getelementptr inbounds i8, ptr %0, i64 8
  store ptr %2, ptr %6, align 8
  %7 = getelementptr inbounds i8, ptr %0, i64 16
  store i32 %4, ptr %7, align 16
  %8 = tail call i32 @llvm.smin.i32(i32 %4, i32 64)
  %9 = getelementptr inbounds i8, ptr %0, i64 20
  store i32 %8, ptr %9, align 4
  %10 = getelementptr inbounds i8, ptr %0, i64 64
  %11 = sext i32 %8 to i64
  %12 = tail call i32 @llvm.smax.i32(i32 %8, i32 0)
  %13 = zext nneg i32 %12 to i64
  br label %14
14:
  %15 = phi i64 [ %26, %19 ], [ 0, %5 ]
  %16 = phi i64 [ %24, %19 ], [ 0, %5 ]
  %17 = icmp eq i64 %15, %13
  br i1 %17, label %18, label %19
18:
  ret void
19:
  %20 = getelementptr inbounds [64 x %struct.Stretch], ptr %10, i64 0, i64 %15
  store i64 %16, ptr %20, align 64
  %21 = sub nsw i64 %3, %16
  %22 = sub nsw i64 %11, %15
  %23 = sdiv i64 %21, %22
  %24 = add nsw i64 %23, %16
  %25 = getelementptr inbounds i8, ptr %20, i64 8
  store i64 %24, ptr %25, align 8
  %26 = add nuw nsw i64 %15, 1
  br label %14
}
define internal void @job(ptr nocapture noundef %0, i32 noundef %1) {
  %3 = icmp sgt i32 %1, -1
  br i1 %3, label %4, label %9
4:
  %5 = getelementptr inbounds i8, ptr %0, i64 16
  %6 = load i32, ptr %5, align 16
  %7 = icmp sgt i32 %6, %1
  br i1 %7, label %8, label %9
8:
  tail call fastcc void @take_part(ptr noundef nonnull %0, i32 noundef %1)
  br label %9
9:
  ret void
}
define internal fastcc void @take_part(ptr nocapture noundef %0, i32 noundef %1) unnamed_addr {
  %3 = tail call i64 @kiln_enter_default_floats()
  %4 = getelementptr inbounds i8, ptr %0, i64 20
  %5 = getelementptr inbounds i8, ptr %0, i64 64
  %6 = getelementptr inbounds i8, ptr %0, i64 8
  %7 = sext i32 %1 to i64
  br label %8
8:
  %9 = phi i32 [ 0, %2 ], [ %24, %23 ]
  %10 = load i32, ptr %4, align 4
  %11 = icmp slt i32 %9, %10
  br i1 %11, label %13, label %12
12:
  tail call void @kiln_leave_default_floats(i64 noundef %3)
  ret void
13:
  %14 = add nsw i32 %9, %1
  %15 = srem i32 %14, %10
  %16 = sext i32 %15 to i64
  %17 = getelementptr inbounds [64 x %struct.Stretch], ptr %5, i64 0, i64 %16
  %18 = getelementptr inbounds i8, ptr %17, i64 8
  br label %19
19:
  %20 = atomicrmw add ptr %17, i64 1 monotonic, align 64
  %21 = load i64, ptr %18, align 8
  %22 = icmp slt i64 %20, %21
  br i1 %22, label %25, label %23
23:
  %24 = add nuw nsw i32 %9, 1
  br label %8
25:
  %26 = load ptr, ptr %6, align 8
  %27 = load ptr, ptr %0, align 64
  tail call void %26(ptr noundef %27, i64 noundef %20, i64 noundef %7)
  br label %19
}
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)
define internal void @watch_for_forks() {
  %1 = tail call i32 @pthread_atfork(ptr noundef null, ptr noundef null, ptr noundef nonnull @abandon_pool)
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
declare i64 @kiln_enter_default_floats() local_unnamed_addr
declare void @kiln_leave_default_floats(i64 noundef) local_unnamed_addr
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
declare void @free(ptr noundef) local_unnamed_addr
declare i32 @pthread_setname_np(i64 noundef, ptr noundef) local_unnamed_addr
define internal fastcc void @futex(ptr noundef %0, i64 noundef %1, i64 noundef %2) unnamed_addr {
  %4 = load i64, ptr @kiln_futex_call, align 8
  %5 = tail call i64 (i64, ...) @syscall(i64 noundef %4, ptr noundef %0, i64 noundef %1, i64 noundef %2, ptr noundef null, ptr noundef null, i64 noundef 0)
  ret void
}
declare i64 @syscall(i64 noundef, ...) local_unnamed_addr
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
declare void @kiln_relax() local_unnamed_addr
declare i32 @clock_gettime(i32 noundef, ptr noundef) local_unnamed_addr
declare i32 @pthread_atfork(ptr noundef, ptr noundef, ptr noundef) local_unnamed_addr
define internal void @abandon_pool() {
  store i8 0, ptr @kiln_pool_1, align 64
  store i8 0, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 1), align 1
  store ptr null, ptr getelementptr inbounds (i8, ptr @kiln_pool_1, i64 8), align 8
  ret void
}
declare i32 @sched_yield() local_unnamed_addr
declare i32 @pthread_join(i64 noundef, ptr noundef) local_unnamed_addr
declare i32 @llvm.smin.i32(i32, i32)
declare i32 @llvm.smax.i32(i32, i32)
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)
