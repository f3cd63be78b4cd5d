@kiln_futex_call = local_unnamed_addr constant i64 202, align 8
define void @kiln_relax() local_unnamed_addr {
  tail call void @llvm.x86.sse2.pause()
  ret void
}
declare void @llvm.x86.sse2.pause()
define range(i64 0, 4294967296) i64 @kiln_enter_default_floats() local_unnamed_addr {
  %1 = alloca i32, align 4
  %2 = alloca i32, align 4
  call void @llvm.lifetime.start.p0(i64 4, ptr nonnull %2)
  store i32 0, ptr %2, align 4
  call void asm sideeffect "stmxcsr $0", "=*m,~{dirflag},~{fpsr},~{flags}"(ptr nonnull elementtype(i32) %2)
  %3 = load i32, ptr %2, align 4
  %4 = and i32 %3, -64
  %5 = icmp eq i32 %4, 8064
  br i1 %5, label %8, label %6
6:
  call void @llvm.lifetime.start.p0(i64 4, ptr nonnull %1)
  store i32 8064, ptr %1, align 4
  call void asm sideeffect "ldmxcsr $0", "*m,~{memory},~{dirflag},~{fpsr},~{flags}"(ptr nonnull elementtype(i32) %1)
  call void @llvm.lifetime.end.p0(i64 4, ptr nonnull %1)
  %7 = load i32, ptr %2, align 4
  br label %8
8:
  %9 = phi i32 [ %7, %6 ], [ %3, %0 ]
  %10 = zext i32 %9 to i64
  call void @llvm.lifetime.end.p0(i64 4, ptr nonnull %2)
  ret i64 %10
}
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture)
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)
define void @kiln_leave_default_floats(i64 noundef %0) local_unnamed_addr {
  %2 = alloca i32, align 4
  %3 = and i64 %0, -64
  %4 = icmp eq i64 %3, 8064
  br i1 %4, label %7, label %5
5:
  %6 = trunc i64 %0 to i32
  call void @llvm.lifetime.start.p0(i64 4, ptr nonnull %2)
  store i32 %6, ptr %2, align 4
  call void asm sideeffect "ldmxcsr $0", "*m,~{memory},~{dirflag},~{fpsr},~{flags}"(ptr nonnull elementtype(i32) %2)
  call void @llvm.lifetime.end.p0(i64 4, ptr nonnull %2)
  br label %7
7:
  ret void
}
define range(i64 0, 4294967296) i64 @kiln_feature_word(i64 noundef %0) local_unnamed_addr {
  switch i64 %0, label %16 [
    i64 0, label %2
    i64 1, label %4
    i64 2, label %6
    i64 3, label %8
    i64 4, label %10
    i64 5, label %12
    i64 6, label %14
  ]
2:
  %3 = tail call fastcc i32 @features(i32 noundef 1, i32 noundef 0, i32 noundef 2)
  br label %22
4:
  %5 = tail call fastcc i32 @features(i32 noundef 7, i32 noundef 0, i32 noundef 1)
  br label %22
6:
  %7 = tail call fastcc i32 @features(i32 noundef 7, i32 noundef 0, i32 noundef 2)
  br label %22
8:
  %9 = tail call fastcc i32 @features(i32 noundef 7, i32 noundef 0, i32 noundef 3)
  br label %22
10:
  %11 = tail call fastcc i32 @features(i32 noundef 7, i32 noundef 1, i32 noundef 0)
  br label %22
12:
  %13 = tail call fastcc i32 @features(i32 noundef 7, i32 noundef 1, i32 noundef 3)
  br label %22
14:
  %15 = tail call fastcc i32 @features(i32 noundef -2147483647, i32 noundef 0, i32 noundef 2)
  br label %22
16:
  %17 = tail call fastcc i32 @features(i32 noundef 1, i32 noundef 0, i32 noundef 2)
  %18 = and i32 %17, 134217728
  %19 = icmp eq i32 %18, 0
  br i1 %19, label %22, label %20
20:
  %21 = tail call i32 asm sideeffect "xgetbv", "={ax},{cx},~{edx},~{dirflag},~{fpsr},~{flags}"(i32 0)
  br label %22
22:
  %23 = phi i32 [ %15, %14 ], [ %13, %12 ], [ %11, %10 ], [ %9, %8 ], [ %7, %6 ], [ %5, %4 ], [ %3, %2 ], [ %21, %20 ], [ 0, %16 ]
  %24 = zext i32 %23 to i64
  ret i64 %24
}
define internal fastcc i32 @features(i32 noundef %0, i32 noundef %1, i32 noundef %2) unnamed_addr {
  %4 = alloca [4 x i32], align 16
  %5 = and i32 %0, -2147483648
  %6 = tail call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx},~{dirflag},~{fpsr},~{flags}"(i32 %5, i32 0)
  %7 = extractvalue { i32, i32, i32, i32 } %6, 0
  %8 = icmp ult i32 %7, %0
  br i1 %8, label %27, label %9
9:
  %10 = icmp eq i32 %1, 0
  br i1 %10, label %15, label %11
11:
  %12 = tail call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx},~{dirflag},~{fpsr},~{flags}"(i32 %0, i32 0)
  %13 = extractvalue { i32, i32, i32, i32 } %12, 0
  %14 = icmp eq i32 %13, 0
  br i1 %14, label %27, label %15
15:
  call void @llvm.lifetime.start.p0(i64 16, ptr nonnull %4)
  %16 = getelementptr inbounds i8, ptr %4, i64 4
  %17 = getelementptr inbounds i8, ptr %4, i64 8
  %18 = getelementptr inbounds i8, ptr %4, i64 12
  %19 = tail call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx},~{dirflag},~{fpsr},~{flags}"(i32 %0, i32 %1)
  %20 = extractvalue { i32, i32, i32, i32 } %19, 0
  %21 = extractvalue { i32, i32, i32, i32 } %19, 1
  %22 = extractvalue { i32, i32, i32, i32 } %19, 2
  %23 = extractvalue { i32, i32, i32, i32 } %19, 3
  store i32 %20, ptr %4, align 16
  store i32 %21, ptr %16, align 4
  store i32 %22, ptr %17, align 8
  store i32 %23, ptr %18, align 4
  %24 = zext nneg i32 %2 to i64
  %25 = getelementptr inbounds [4 x i32], ptr %4, i64 0, i64 %24
  %26 = load i32, ptr %25, align 4
  call void @llvm.lifetime.end.p0(i64 16, ptr nonnull %4)
  br label %27
27:
  %28 = phi i32 [ %26, %15 ], [ 0, %3 ], [ 0, %11 ]
  ret i32 %28
}
