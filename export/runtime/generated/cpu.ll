%struct.Description = type { ptr, i64, ptr, i64, ptr, i64, ptr, i64, ptr, i64, ptr, i64, ptr }
%struct.kiln_options = type { i32, ptr, i64, ptr, ptr, ptr, [4 x ptr] }
%struct.Machine = type { ptr, i64, i64, ptr }
%struct.Call = type { ptr, ptr, ptr, ptr }
%struct.Size = type { ptr, i64, i64 }
%struct.Argument = type { ptr, i64, i64 }
%struct.Feature = type { ptr, i64, i64 }
%struct.Step = type { i64, i64, i64 }
%struct.Context = type { ptr, ptr, ptr, ptr, ptr, i64, i64, ptr, ptr }
%struct.Limit = type { ptr, i64 }
%struct.Access = type { ptr, i64, i64, i64, i64 }
%struct.Tensor = type { ptr }
@kiln_message_1.message = internal thread_local global [512 x i8] zeroinitializer, align 16
@.str = private unnamed_addr constant [25 x i8] c"%s: %s is a null pointer\00", align 1
@kiln_description = external constant %struct.Description, align 8
@.str.1 = private unnamed_addr constant [10 x i8] c"constants\00", align 1
@.str.2 = private unnamed_addr constant [7 x i8] c"%s: %s\00", align 1
@.str.3 = private unnamed_addr constant [14 x i8] c"out of memory\00", align 1
@.str.4 = private unnamed_addr constant [6 x i8] c"bytes\00", align 1
@.str.5 = private unnamed_addr constant [56 x i8] c"%s: the workspace has %zu bytes, but the call needs %ld\00", align 1
@kDefaultOptions = internal constant %struct.kiln_options zeroinitializer, align 8
@default_threads = internal unnamed_addr global i64 0, align 8
@kiln_machine = external local_unnamed_addr constant %struct.Machine, align 8
@.str.6 = private unnamed_addr constant [5 x i8] c"%s%s\00", align 1
@.str.7 = private unnamed_addr constant [3 x i8] c", \00", align 1
@.str.8 = private unnamed_addr constant [1 x i8] zeroinitializer, align 1
@.str.9 = private unnamed_addr constant [96 x i8] c"%s: this kernel was exported for %s, but this machine lacks %s. Export it with another --target\00", align 1
@.str.10 = private unnamed_addr constant [69 x i8] c"%s: the thread count is %d, but must be from 1 to %d, or 0 to choose\00", align 1
@.str.11 = private unnamed_addr constant [42 x i8] c"the options' reserved fields must be zero\00", align 1
@.str.12 = private unnamed_addr constant [53 x i8] c"%s: size %s is %ld, but a size must be from 0 to %ld\00", align 1
@.str.13 = private unnamed_addr constant [50 x i8] c"%s: %s is larger than any memory with these sizes\00", align 1
@.str.15 = private unnamed_addr constant [50 x i8] c"%s: %s is above the limit of %ld with these sizes\00", align 1
@.str.16 = private unnamed_addr constant [31 x i8] c"%s: %s, the position overflows\00", align 1
@.str.17 = private unnamed_addr constant [55 x i8] c"%s: %s, the position reaches %ld and the extent is %ld\00", align 1
@.str.18 = private unnamed_addr constant [45 x i8] c"%s: out of memory: cannot allocate %ld bytes\00", align 1
@.str.19 = private unnamed_addr constant [41 x i8] c"%s: the constants must come from %s_bind\00", align 1
@.str.20 = private unnamed_addr constant [51 x i8] c"these sizes need more memory than can be addressed\00", align 1
@.str.21 = private unnamed_addr constant [30 x i8] c"%s: the workspace overlaps %s\00", align 1
@.str.22 = private unnamed_addr constant [29 x i8] c"%s: output %s overlaps %s %s\00", align 1
@.str.23 = private unnamed_addr constant [6 x i8] c"input\00", align 1
@.str.24 = private unnamed_addr constant [7 x i8] c"output\00", align 1
@.str.25 = private unnamed_addr constant [54 x i8] c"%s: a position that the kernel computed is outside %s\00", align 1
define weak ptr @kiln_message_1() local_unnamed_addr {
  %1 = tail call align 16 ptr @llvm.threadlocal.address.p0(ptr align 16 @kiln_message_1.message)
  ret ptr %1
}
declare nonnull ptr @llvm.threadlocal.address.p0(ptr nonnull)
define weak ptr @kiln_last_error() local_unnamed_addr {
  %1 = tail call ptr @kiln_message_1()
  ret ptr %1
}
define void @kiln_release(ptr noundef %0) local_unnamed_addr {
  %2 = icmp eq ptr %0, null
  br i1 %2, label %19, label %3
3:
  %4 = getelementptr inbounds i8, ptr %0, i64 24
  br label %5
5:
  %6 = phi i64 [ %18, %14 ], [ 0, %3 ]
  %7 = load ptr, ptr %0, align 8
  %8 = getelementptr inbounds i8, ptr %7, i64 72
  %9 = load i64, ptr %8, align 8
  %10 = icmp slt i64 %6, %9
  br i1 %10, label %14, label %11
11:
  %12 = getelementptr inbounds i8, ptr %0, i64 16
  %13 = load ptr, ptr %12, align 8
  tail call void @free(ptr noundef %13)
  tail call void @free(ptr noundef nonnull %0)
  br label %19
14:
  %15 = load ptr, ptr %4, align 8
  %16 = getelementptr inbounds ptr, ptr %15, i64 %6
  %17 = load ptr, ptr %16, align 8
  tail call void @free(ptr noundef %17)
  %18 = add nuw nsw i64 %6, 1
  br label %5
19:
  ret void
}
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture)
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)
declare void @free(ptr noundef) local_unnamed_addr
define i32 @kiln_bind(ptr noundef writeonly %0, ptr noundef %1, ptr noundef %2, ptr noundef %3, ptr noundef %4) local_unnamed_addr {
  %6 = alloca %struct.Call, align 8
  %7 = icmp eq ptr %0, null
  br i1 %7, label %8, label %12
8:
  %9 = tail call ptr @kiln_message_1()
  %10 = load ptr, ptr @kiln_description, align 8
  %11 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %9, i64 noundef 512, ptr noundef nonnull @.str, ptr noundef %10, ptr noundef nonnull @.str.1)
  br label %128
12:
  store ptr null, ptr %0, align 8
  %13 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 24), align 8
  %14 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 32), align 8
  %15 = tail call i64 @llvm.smax.i64(i64 %13, i64 0)
  br label %16
16:
  %17 = phi i64 [ 0, %12 ], [ %39, %38 ]
  %18 = icmp eq i64 %17, %15
  br i1 %18, label %19, label %29
19:
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %6)
  store ptr %1, ptr %6, align 8
  %20 = getelementptr inbounds i8, ptr %6, i64 8
  store ptr %2, ptr %20, align 8
  %21 = getelementptr inbounds i8, ptr %6, i64 16
  store ptr %3, ptr %21, align 8
  %22 = getelementptr inbounds i8, ptr %6, i64 24
  store ptr %4, ptr %22, align 8
  %23 = call fastcc i32 @begin(ptr noundef nonnull %6, ptr noundef null)
  %24 = icmp eq i32 %23, 0
  br i1 %24, label %25, label %126
25:
  %26 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 72), align 8
  %27 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 80), align 8
  %28 = tail call i64 @llvm.smax.i64(i64 %26, i64 0)
  br label %40
29:
  %30 = getelementptr inbounds %struct.Size, ptr %14, i64 %17
  %31 = getelementptr inbounds i8, ptr %30, i64 8
  %32 = load i64, ptr %31, align 8
  %33 = icmp eq i64 %32, 2
  br i1 %33, label %34, label %38
34:
  %35 = getelementptr inbounds i8, ptr %30, i64 16
  %36 = load i64, ptr %35, align 8
  %37 = getelementptr inbounds i64, ptr %2, i64 %17
  store i64 %36, ptr %37, align 8
  br label %38
38:
  %39 = add nuw i64 %17, 1
  br label %16
40:
  %41 = phi i64 [ %53, %52 ], [ 0, %25 ]
  %42 = icmp eq i64 %41, %28
  br i1 %42, label %54, label %43
43:
  %44 = getelementptr inbounds %struct.Argument, ptr %27, i64 %41, i32 1
  %45 = load i64, ptr %44, align 8
  %46 = icmp eq i64 %45, 1
  br i1 %46, label %47, label %52
47:
  %48 = getelementptr inbounds ptr, ptr %1, i64 %41
  %49 = load ptr, ptr %48, align 8
  %50 = tail call fastcc i32 @check_array(i64 noundef %41, ptr noundef %49, ptr noundef %3)
  %51 = icmp eq i32 %50, 0
  br i1 %51, label %52, label %126
52:
  %53 = add nuw i64 %41, 1
  br label %40
54:
  %55 = add nsw i64 %26, %13
  %56 = shl i64 %55, 3
  %57 = add i64 %56, 32
  %58 = tail call ptr @calloc(i64 noundef 1, i64 noundef %57)
  %59 = icmp eq ptr %58, null
  br i1 %59, label %60, label %64
60:
  %61 = tail call ptr @kiln_message_1()
  %62 = load ptr, ptr @kiln_description, align 8
  %63 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %61, i64 noundef 512, ptr noundef nonnull @.str.2, ptr noundef %62, ptr noundef nonnull @.str.3)
  br label %126
64:
  store ptr @kiln_description, ptr %58, align 8
  %65 = getelementptr inbounds i8, ptr %58, i64 32
  %66 = getelementptr inbounds i8, ptr %58, i64 8
  store ptr %65, ptr %66, align 8
  %67 = getelementptr inbounds i64, ptr %65, i64 %13
  %68 = getelementptr inbounds i8, ptr %58, i64 24
  store ptr %67, ptr %68, align 8
  %69 = load ptr, ptr %20, align 8
  br label %70
70:
  %71 = phi i64 [ 0, %64 ], [ %89, %87 ]
  %72 = phi i1 [ true, %64 ], [ %88, %87 ]
  %73 = icmp eq i64 %71, %15
  br i1 %73, label %74, label %78
74:
  %75 = load ptr, ptr %21, align 8
  %76 = tail call fastcc i32 @check_extents(ptr noundef %75)
  %77 = icmp eq i32 %76, 0
  br i1 %77, label %120, label %90
78:
  %79 = getelementptr inbounds i64, ptr %69, i64 %71
  %80 = load i64, ptr %79, align 8
  %81 = load ptr, ptr %66, align 8
  %82 = getelementptr inbounds i64, ptr %81, i64 %71
  store i64 %80, ptr %82, align 8
  br i1 %72, label %83, label %87
83:
  %84 = getelementptr inbounds %struct.Size, ptr %14, i64 %71, i32 1
  %85 = load i64, ptr %84, align 8
  %86 = icmp ne i64 %85, 2
  br label %87
87:
  %88 = phi i1 [ false, %78 ], [ %86, %83 ]
  %89 = add nuw i64 %71, 1
  br label %70
90:
  br i1 %72, label %124, label %91
91:
  %92 = load ptr, ptr %6, align 8
  br label %93
93:
  %94 = phi i64 [ %119, %118 ], [ 0, %91 ]
  %95 = icmp eq i64 %94, %28
  br i1 %95, label %123, label %96
96:
  %97 = getelementptr inbounds %struct.Argument, ptr %27, i64 %94, i32 1
  %98 = load i64, ptr %97, align 8
  %99 = icmp eq i64 %98, 1
  br i1 %99, label %100, label %118
100:
  %101 = getelementptr inbounds %struct.Argument, ptr %27, i64 %94, i32 2
  %102 = load i64, ptr %101, align 8
  %103 = getelementptr inbounds i64, ptr %75, i64 %102
  %104 = load i64, ptr %103, align 8
  %105 = load ptr, ptr %68, align 8
  %106 = getelementptr inbounds ptr, ptr %105, i64 %94
  %107 = tail call fastcc i32 @allocate(i64 noundef %104, ptr noundef %106)
  %108 = icmp eq i32 %107, 0
  br i1 %108, label %109, label %124
109:
  %110 = icmp sgt i64 %104, 0
  br i1 %110, label %111, label %118
111:
  %112 = load ptr, ptr %68, align 8
  %113 = getelementptr inbounds ptr, ptr %112, i64 %94
  %114 = load ptr, ptr %113, align 8
  %115 = getelementptr inbounds ptr, ptr %92, i64 %94
  %116 = load ptr, ptr %115, align 8
  %117 = tail call ptr @memcpy(ptr noundef %114, ptr noundef %116, i64 noundef %104)
  br label %118
118:
  %119 = add nuw i64 %94, 1
  br label %93
120:
  %121 = call fastcc i32 @pack_into(ptr noundef nonnull %58, ptr noundef nonnull readonly %6)
  %122 = icmp eq i32 %121, 0
  br i1 %122, label %123, label %124
123:
  store ptr %58, ptr %0, align 8
  br label %126
124:
  %125 = phi i32 [ %121, %120 ], [ %76, %90 ], [ %107, %100 ]
  tail call void @kiln_release(ptr noundef nonnull %58)
  br label %126
126:
  %127 = phi i32 [ %23, %19 ], [ 8, %60 ], [ %125, %124 ], [ 0, %123 ], [ %50, %47 ]
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %6)
  br label %128
128:
  %129 = phi i32 [ 4, %8 ], [ %127, %126 ]
  ret i32 %129
}
declare i32 @snprintf(ptr noundef, i64 noundef, ptr noundef, ...) local_unnamed_addr
define internal fastcc i32 @begin(ptr nocapture noundef %0, ptr noundef readonly %1) unnamed_addr {
  %3 = alloca [256 x i8], align 16
  %4 = getelementptr inbounds i8, ptr %0, i64 24
  %5 = load ptr, ptr %4, align 8
  %6 = icmp eq ptr %5, null
  br i1 %6, label %7, label %8
7:
  store ptr @kDefaultOptions, ptr %4, align 8
  br label %8
8:
  %9 = phi ptr [ %5, %2 ], [ @kDefaultOptions, %7 ]
  %10 = load atomic i64, ptr @default_threads monotonic, align 8
  %11 = icmp eq i64 %10, 0
  br i1 %11, label %12, label %51
12:
  call void @llvm.lifetime.start.p0(i64 256, ptr nonnull %3)
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 16 dereferenceable(256) %3, i8 0, i64 256, i1 false)
  %13 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_machine, i64 16), align 8
  %14 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_machine, i64 24), align 8
  %15 = tail call i64 @llvm.smax.i64(i64 %13, i64 0)
  br label %16
16:
  %17 = phi i64 [ 0, %12 ], [ %40, %39 ]
  %18 = icmp eq i64 %17, %15
  br i1 %18, label %19, label %22
19:
  %20 = load i8, ptr %3, align 16
  %21 = icmp eq i8 %20, 0
  br i1 %21, label %41, label %46
22:
  %23 = getelementptr inbounds %struct.Feature, ptr %14, i64 %17
  %24 = getelementptr inbounds i8, ptr %23, i64 8
  %25 = load i64, ptr %24, align 8
  %26 = call i64 @kiln_feature_word(i64 noundef %25)
  %27 = getelementptr inbounds i8, ptr %23, i64 16
  %28 = load i64, ptr %27, align 8
  %29 = and i64 %28, %26
  %30 = icmp eq i64 %29, %28
  br i1 %30, label %39, label %31
31:
  %32 = call i64 @strlen(ptr noundef nonnull %3)
  %33 = getelementptr inbounds i8, ptr %3, i64 %32
  %34 = sub i64 256, %32
  %35 = icmp eq i64 %32, 0
  %36 = select i1 %35, ptr @.str.8, ptr @.str.7
  %37 = load ptr, ptr %23, align 8
  %38 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull %33, i64 noundef %34, ptr noundef nonnull @.str.6, ptr noundef nonnull %36, ptr noundef %37)
  br label %39
39:
  %40 = add nuw i64 %17, 1
  br label %16
41:
  %42 = call i64 @kiln_count_processors()
  %43 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_machine, i64 8), align 8
  %44 = call i64 @llvm.smin.i64(i64 %42, i64 %43)
  store atomic i64 %44, ptr @default_threads monotonic, align 8
  call void @llvm.lifetime.end.p0(i64 256, ptr nonnull %3)
  %45 = load ptr, ptr %4, align 8
  br label %51
46:
  %47 = call ptr @kiln_message_1()
  %48 = load ptr, ptr @kiln_description, align 8
  %49 = load ptr, ptr @kiln_machine, align 8
  %50 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %47, i64 noundef 512, ptr noundef nonnull @.str.9, ptr noundef %48, ptr noundef %49, ptr noundef nonnull %3)
  call void @llvm.lifetime.end.p0(i64 256, ptr nonnull %3)
  br label %227
51:
  %52 = phi ptr [ %9, %8 ], [ %45, %41 ]
  %53 = load i32, ptr %52, align 8
  %54 = icmp ugt i32 %53, 1024
  br i1 %54, label %57, label %55
55:
  %56 = getelementptr inbounds i8, ptr %52, i64 48
  br label %62
57:
  %58 = call ptr @kiln_message_1()
  %59 = load ptr, ptr @kiln_description, align 8
  %60 = load i32, ptr %52, align 8
  %61 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %58, i64 noundef 512, ptr noundef nonnull @.str.10, ptr noundef %59, i32 noundef %60, i32 noundef 1024)
  br label %227
62:
  %63 = phi i64 [ %76, %72 ], [ 0, %55 ]
  %64 = icmp eq i64 %63, 4
  br i1 %64, label %65, label %72
65:
  %66 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 24), align 8
  %67 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 32), align 8
  %68 = getelementptr inbounds i8, ptr %0, i64 8
  %69 = icmp ne ptr %1, null
  %70 = getelementptr inbounds i8, ptr %1, i64 8
  %71 = call i64 @llvm.smax.i64(i64 %66, i64 0)
  br label %81
72:
  %73 = getelementptr inbounds [4 x ptr], ptr %56, i64 0, i64 %63
  %74 = load ptr, ptr %73, align 8
  %75 = icmp eq ptr %74, null
  %76 = add nuw nsw i64 %63, 1
  br i1 %75, label %62, label %77
77:
  %78 = call ptr @kiln_message_1()
  %79 = load ptr, ptr @kiln_description, align 8
  %80 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %78, i64 noundef 512, ptr noundef nonnull @.str.2, ptr noundef %79, ptr noundef nonnull @.str.11)
  br label %227
81:
  %82 = phi i64 [ %226, %225 ], [ 0, %65 ]
  %83 = icmp eq i64 %82, %71
  br i1 %83, label %84, label %204
84:
  %85 = load ptr, ptr %68, align 8
  %86 = getelementptr inbounds i8, ptr %0, i64 16
  %87 = load ptr, ptr %86, align 8
  br label %88
88:
  %89 = phi i64 [ 0, %84 ], [ %111, %110 ]
  %90 = icmp eq i64 %89, %71
  br i1 %90, label %91, label %95
91:
  %92 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 8), align 8
  %93 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 16), align 8
  %94 = call i64 @llvm.smax.i64(i64 %92, i64 0)
  br label %112
95:
  %96 = getelementptr inbounds i64, ptr %85, i64 %89
  %97 = load i64, ptr %96, align 8
  %98 = icmp ult i64 %97, 1099511627777
  br i1 %98, label %110, label %99
99:
  %100 = getelementptr inbounds i64, ptr %85, i64 %89
  %101 = call ptr @kiln_message_1()
  %102 = load ptr, ptr @kiln_description, align 8
  %103 = getelementptr inbounds %struct.Size, ptr %67, i64 %89
  %104 = load ptr, ptr %103, align 8
  %105 = load i64, ptr %100, align 8
  %106 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %101, i64 noundef 512, ptr noundef nonnull @.str.12, ptr noundef %102, ptr noundef %104, i64 noundef %105, i64 noundef 1099511627776)
  %107 = load i64, ptr %100, align 8
  %108 = icmp slt i64 %107, 0
  %109 = select i1 %108, i32 4, i32 8
  br label %227
110:
  %111 = add nuw i64 %89, 1
  br label %88
112:
  %113 = phi i64 [ %203, %200 ], [ 0, %91 ]
  %114 = icmp eq i64 %113, %94
  br i1 %114, label %227, label %115
115:
  %116 = getelementptr inbounds %struct.Step, ptr %93, i64 %113
  %117 = load i64, ptr %116, align 8
  %118 = getelementptr inbounds i8, ptr %116, i64 8
  %119 = load i64, ptr %118, align 8
  switch i64 %117, label %123 [
    i64 0, label %200
    i64 1, label %120
  ]
120:
  %121 = getelementptr inbounds i64, ptr %85, i64 %119
  %122 = load i64, ptr %121, align 8
  br label %200
123:
  %124 = getelementptr inbounds i64, ptr %87, i64 %119
  %125 = load i64, ptr %124, align 8
  %126 = getelementptr inbounds i8, ptr %116, i64 16
  %127 = load i64, ptr %126, align 8
  %128 = getelementptr inbounds i64, ptr %87, i64 %127
  %129 = load i64, ptr %128, align 8
  %130 = icmp eq i64 %117, 6
  br i1 %130, label %131, label %135
131:
  %132 = icmp eq i64 %125, 0
  %133 = icmp eq i64 %129, 0
  %134 = or i1 %132, %133
  br i1 %134, label %200, label %135
135:
  %136 = icmp eq i64 %125, -9223372036854775808
  %137 = icmp eq i64 %129, -9223372036854775808
  %138 = or i1 %136, %137
  br i1 %138, label %200, label %139
139:
  switch i64 %117, label %198 [
    i64 2, label %140
    i64 3, label %142
    i64 4, label %144
    i64 5, label %149
    i64 6, label %154
    i64 7, label %159
    i64 8, label %169
    i64 9, label %179
    i64 10, label %181
    i64 11, label %183
    i64 12, label %189
    i64 13, label %192
    i64 14, label %194
    i64 15, label %196
  ]
140:
  %141 = sub nsw i64 0, %125
  br label %200
142:
  %143 = call i64 @llvm.abs.i64(i64 %125, i1 true)
  br label %200
144:
  %145 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %125, i64 %129)
  %146 = extractvalue { i64, i1 } %145, 1
  %147 = extractvalue { i64, i1 } %145, 0
  %148 = select i1 %146, i64 -9223372036854775808, i64 %147
  br label %200
149:
  %150 = call { i64, i1 } @llvm.ssub.with.overflow.i64(i64 %125, i64 %129)
  %151 = extractvalue { i64, i1 } %150, 1
  %152 = extractvalue { i64, i1 } %150, 0
  %153 = select i1 %151, i64 -9223372036854775808, i64 %152
  br label %200
154:
  %155 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %125, i64 %129)
  %156 = extractvalue { i64, i1 } %155, 1
  %157 = extractvalue { i64, i1 } %155, 0
  %158 = select i1 %156, i64 -9223372036854775808, i64 %157
  br label %200
159:
  %160 = icmp eq i64 %129, 0
  br i1 %160, label %200, label %161
161:
  %162 = sdiv i64 %125, %129
  %163 = srem i64 %125, %129
  %164 = icmp eq i64 %163, 0
  %165 = xor i64 %129, %125
  %166 = ashr i64 %165, 63
  %167 = select i1 %164, i64 0, i64 %166
  %168 = add nsw i64 %167, %162
  br label %200
169:
  %170 = icmp eq i64 %129, 0
  br i1 %170, label %200, label %171
171:
  %172 = srem i64 %125, %129
  %173 = icmp eq i64 %172, 0
  %174 = xor i64 %129, %125
  %175 = icmp slt i64 %174, 0
  %176 = select i1 %175, i64 %129, i64 0
  %177 = select i1 %173, i64 0, i64 %176
  %178 = add nsw i64 %177, %172
  br label %200
179:
  %180 = call i64 @llvm.smin.i64(i64 %125, i64 %129)
  br label %200
181:
  %182 = call i64 @llvm.smax.i64(i64 %125, i64 %129)
  br label %200
183:
  %184 = and i64 %129, 63
  %185 = shl i64 %125, %184
  %186 = ashr exact i64 %185, %184
  %187 = icmp eq i64 %186, %125
  %188 = select i1 %187, i64 %185, i64 -9223372036854775808
  br label %200
189:
  %190 = and i64 %129, 63
  %191 = ashr i64 %125, %190
  br label %200
192:
  %193 = and i64 %129, %125
  br label %200
194:
  %195 = or i64 %129, %125
  br label %200
196:
  %197 = xor i64 %129, %125
  br label %200
198:
  %199 = xor i64 %125, -1
  br label %200
200:
  %201 = phi i64 [ %122, %120 ], [ %119, %115 ], [ 0, %131 ], [ -9223372036854775808, %135 ], [ %199, %198 ], [ %197, %196 ], [ %195, %194 ], [ %193, %192 ], [ %191, %189 ], [ %188, %183 ], [ %182, %181 ], [ %180, %179 ], [ %158, %154 ], [ %153, %149 ], [ %148, %144 ], [ %143, %142 ], [ %141, %140 ], [ %168, %161 ], [ 0, %159 ], [ %178, %171 ], [ 0, %169 ]
  %202 = getelementptr inbounds i64, ptr %87, i64 %113
  store i64 %201, ptr %202, align 8
  %203 = add nuw i64 %113, 1
  br label %112
204:
  %205 = getelementptr inbounds %struct.Size, ptr %67, i64 %82
  %206 = getelementptr inbounds i8, ptr %205, i64 8
  %207 = load i64, ptr %206, align 8
  %208 = icmp eq i64 %207, 0
  br i1 %208, label %209, label %215
209:
  %210 = getelementptr inbounds i8, ptr %205, i64 16
  %211 = load i64, ptr %210, align 8
  %212 = load ptr, ptr %68, align 8
  %213 = getelementptr inbounds i64, ptr %212, i64 %82
  store i64 %211, ptr %213, align 8
  %214 = load i64, ptr %206, align 8
  br label %215
215:
  %216 = phi i64 [ %214, %209 ], [ %207, %204 ]
  %217 = icmp eq i64 %216, 1
  %218 = and i1 %69, %217
  br i1 %218, label %219, label %225
219:
  %220 = load ptr, ptr %70, align 8
  %221 = getelementptr inbounds i64, ptr %220, i64 %82
  %222 = load i64, ptr %221, align 8
  %223 = load ptr, ptr %68, align 8
  %224 = getelementptr inbounds i64, ptr %223, i64 %82
  store i64 %222, ptr %224, align 8
  br label %225
225:
  %226 = add nuw i64 %82, 1
  br label %81
227:
  %228 = phi i32 [ 7, %46 ], [ %109, %99 ], [ 4, %57 ], [ 4, %77 ], [ 0, %112 ]
  ret i32 %228
}
define internal fastcc range(i32 0, 9) i32 @check_array(i64 noundef %0, ptr noundef readnone %1, ptr nocapture noundef readonly %2) unnamed_addr {
  %4 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 80), align 8
  %5 = getelementptr inbounds %struct.Argument, ptr %4, i64 %0
  %6 = load ptr, ptr %5, align 8
  %7 = getelementptr inbounds %struct.Argument, ptr %4, i64 %0, i32 2
  %8 = load i64, ptr %7, align 8
  %9 = getelementptr inbounds i64, ptr %2, i64 %8
  %10 = load i64, ptr %9, align 8
  %11 = icmp eq i64 %10, 0
  br i1 %11, label %23, label %12
12:
  %13 = add i64 %10, -72057594037927937
  %14 = icmp ult i64 %13, 9151314442816847872
  br i1 %14, label %17, label %15
15:
  %16 = icmp eq ptr %1, null
  br i1 %16, label %17, label %23
17:
  %18 = phi ptr [ @.str.13, %12 ], [ @.str, %15 ]
  %19 = phi i32 [ 8, %12 ], [ 4, %15 ]
  %20 = tail call ptr @kiln_message_1()
  %21 = load ptr, ptr @kiln_description, align 8
  %22 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %20, i64 noundef 512, ptr noundef nonnull %18, ptr noundef %21, ptr noundef %6)
  br label %23
23:
  %24 = phi i32 [ 0, %3 ], [ 0, %15 ], [ %19, %17 ]
  ret i32 %24
}
declare ptr @calloc(i64 noundef, i64 noundef) local_unnamed_addr
define i32 @kiln_measure(ptr noundef writeonly %0, ptr noundef %1, ptr noundef %2, ptr noundef %3, ptr noundef %4) local_unnamed_addr {
  %6 = alloca %struct.Call, align 8
  %7 = alloca i64, align 8
  %8 = icmp eq ptr %0, null
  br i1 %8, label %9, label %13
9:
  %10 = tail call ptr @kiln_message_1()
  %11 = load ptr, ptr @kiln_description, align 8
  %12 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %10, i64 noundef 512, ptr noundef nonnull @.str, ptr noundef %11, ptr noundef nonnull @.str.4)
  br label %25
13:
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %6)
  store ptr null, ptr %6, align 8
  %14 = getelementptr inbounds i8, ptr %6, i64 8
  store ptr %2, ptr %14, align 8
  %15 = getelementptr inbounds i8, ptr %6, i64 16
  store ptr %3, ptr %15, align 8
  %16 = getelementptr inbounds i8, ptr %6, i64 24
  store ptr %4, ptr %16, align 8
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %7)
  store i64 0, ptr %7, align 8
  %17 = call fastcc i32 @begin_call(ptr noundef nonnull %6, ptr noundef %1, ptr noundef nonnull %7)
  %18 = icmp eq i32 %17, 0
  br i1 %18, label %19, label %24
19:
  %20 = load i64, ptr %7, align 8
  %21 = icmp eq i64 %20, 0
  %22 = add nsw i64 %20, 63
  %23 = select i1 %21, i64 0, i64 %22
  store i64 %23, ptr %0, align 8
  br label %24
24:
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %7)
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %6)
  br label %25
25:
  %26 = phi i32 [ 4, %9 ], [ %17, %24 ]
  ret i32 %26
}
define internal fastcc i32 @begin_call(ptr nocapture noundef %0, ptr noundef %1, ptr nocapture noundef writeonly %2) unnamed_addr {
  %4 = alloca %struct.Context, align 8
  %5 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 72), align 8
  %6 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 80), align 8
  %7 = icmp eq ptr %1, null
  %8 = tail call i64 @llvm.smax.i64(i64 %5, i64 0)
  br label %9
9:
  %10 = phi i64 [ 0, %3 ], [ %21, %20 ]
  %11 = icmp eq i64 %10, %8
  br i1 %11, label %26, label %12
12:
  %13 = getelementptr inbounds %struct.Argument, ptr %6, i64 %10, i32 1
  %14 = load i64, ptr %13, align 8
  %15 = icmp eq i64 %14, 1
  br i1 %15, label %16, label %20
16:
  br i1 %7, label %22, label %17
17:
  %18 = load ptr, ptr %1, align 8
  %19 = icmp eq ptr %18, @kiln_description
  br i1 %19, label %20, label %22
20:
  %21 = add nuw i64 %10, 1
  br label %9
22:
  %23 = tail call ptr @kiln_message_1()
  %24 = load ptr, ptr @kiln_description, align 8
  %25 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %23, i64 noundef 512, ptr noundef nonnull @.str.19, ptr noundef %24, ptr noundef %24)
  br label %58
26:
  %27 = tail call fastcc i32 @begin(ptr noundef %0, ptr noundef %1)
  %28 = icmp eq i32 %27, 0
  br i1 %28, label %29, label %58
29:
  %30 = getelementptr inbounds i8, ptr %0, i64 16
  %31 = load ptr, ptr %30, align 8
  %32 = tail call fastcc i32 @check_extents(ptr noundef %31)
  %33 = icmp eq i32 %32, 0
  br i1 %33, label %34, label %58
34:
  call void @llvm.lifetime.start.p0(i64 72, ptr nonnull %4)
  %35 = getelementptr inbounds i8, ptr %0, i64 24
  %36 = load ptr, ptr %35, align 8
  %37 = load i32, ptr %36, align 8
  %38 = load ptr, ptr %0, align 8
  store ptr %38, ptr %4, align 8
  %39 = getelementptr inbounds i8, ptr %4, i64 8
  store ptr null, ptr %39, align 8
  %40 = getelementptr inbounds i8, ptr %4, i64 16
  %41 = getelementptr inbounds i8, ptr %0, i64 8
  %42 = load ptr, ptr %41, align 8
  store ptr %42, ptr %40, align 8
  %43 = getelementptr inbounds i8, ptr %4, i64 24
  store ptr null, ptr %43, align 8
  %44 = getelementptr inbounds i8, ptr %4, i64 32
  store ptr null, ptr %44, align 8
  %45 = icmp eq i32 %37, 0
  br i1 %45, label %48, label %46
46:
  %47 = sext i32 %37 to i64
  br label %50
48:
  %49 = load atomic i64, ptr @default_threads monotonic, align 8
  br label %50
50:
  %51 = phi i64 [ %47, %46 ], [ %49, %48 ]
  %52 = getelementptr inbounds i8, ptr %4, i64 40
  store i64 %51, ptr %52, align 8
  %53 = getelementptr inbounds i8, ptr %4, i64 48
  store i64 0, ptr %53, align 8
  %54 = getelementptr inbounds i8, ptr %4, i64 56
  store ptr @kiln_parallel_for, ptr %54, align 8
  %55 = getelementptr inbounds i8, ptr %4, i64 64
  store ptr %36, ptr %55, align 8
  %56 = call i64 @kiln_workspace_bytes(ptr noundef nonnull %4)
  call void @llvm.lifetime.end.p0(i64 72, ptr nonnull %4)
  store i64 %56, ptr %2, align 8
  %57 = call fastcc i32 @check_bytes(i64 noundef %56)
  br label %58
58:
  %59 = phi i32 [ 4, %22 ], [ %27, %26 ], [ %32, %29 ], [ %57, %50 ]
  ret i32 %59
}
define i32 @kiln_call(ptr noundef %0, ptr noundef %1, ptr noundef %2, ptr noundef %3, ptr noundef %4) local_unnamed_addr {
  %6 = alloca %struct.Call, align 8
  %7 = alloca i64, align 8
  %8 = alloca %struct.Call, align 8
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %6)
  store ptr %1, ptr %6, align 8
  %9 = getelementptr inbounds i8, ptr %6, i64 8
  store ptr %2, ptr %9, align 8
  %10 = getelementptr inbounds i8, ptr %6, i64 16
  store ptr %3, ptr %10, align 8
  %11 = getelementptr inbounds i8, ptr %6, i64 24
  store ptr %4, ptr %11, align 8
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %7)
  store i64 0, ptr %7, align 8
  %12 = call fastcc i32 @begin_call(ptr noundef nonnull %6, ptr noundef %0, ptr noundef nonnull %7)
  %13 = icmp eq i32 %12, 0
  br i1 %13, label %14, label %142
14:
  %15 = load i64, ptr %7, align 8
  %16 = icmp sgt i64 %15, 0
  br i1 %16, label %17, label %32
17:
  %18 = load ptr, ptr %11, align 8
  %19 = getelementptr inbounds i8, ptr %18, i64 8
  %20 = load ptr, ptr %19, align 8
  %21 = icmp eq ptr %20, null
  br i1 %21, label %32, label %22
22:
  %23 = add nuw nsw i64 %15, 63
  %24 = getelementptr inbounds i8, ptr %18, i64 16
  %25 = load i64, ptr %24, align 8
  %26 = icmp ult i64 %25, %23
  br i1 %26, label %27, label %32
27:
  %28 = tail call ptr @kiln_message_1()
  %29 = load ptr, ptr @kiln_description, align 8
  %30 = load i64, ptr %24, align 8
  %31 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %28, i64 noundef 512, ptr noundef nonnull @.str.5, ptr noundef %29, i64 noundef %30, i64 noundef %23)
  br label %142
32:
  %33 = phi i64 [ %23, %22 ], [ 0, %17 ], [ 0, %14 ]
  %34 = phi ptr [ %20, %22 ], [ null, %17 ], [ null, %14 ]
  %35 = phi i1 [ false, %22 ], [ true, %17 ], [ true, %14 ]
  %36 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 80), align 8
  %37 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 72), align 8
  %38 = icmp ne i64 %33, 0
  %39 = ptrtoint ptr %34 to i64
  %40 = add i64 %33, %39
  %41 = tail call i64 @llvm.smax.i64(i64 %37, i64 0)
  br label %42
42:
  %43 = phi i64 [ 0, %32 ], [ %113, %112 ]
  %44 = icmp eq i64 %43, %41
  br i1 %44, label %114, label %45
45:
  %46 = getelementptr inbounds %struct.Argument, ptr %36, i64 %43
  %47 = getelementptr inbounds i8, ptr %46, i64 8
  %48 = load i64, ptr %47, align 8
  switch i64 %48, label %112 [
    i64 0, label %49
    i64 3, label %49
  ]
49:
  %50 = getelementptr inbounds ptr, ptr %1, i64 %43
  %51 = load ptr, ptr %50, align 8
  %52 = tail call fastcc i32 @check_array(i64 noundef %43, ptr noundef %51, ptr noundef readonly %3)
  %53 = icmp eq i32 %52, 0
  br i1 %53, label %54, label %142
54:
  %55 = getelementptr inbounds %struct.Argument, ptr %36, i64 %43, i32 2
  %56 = load i64, ptr %55, align 8
  %57 = getelementptr inbounds i64, ptr %3, i64 %56
  %58 = load i64, ptr %57, align 8
  %59 = icmp sgt i64 %58, 0
  %60 = and i1 %38, %59
  br i1 %60, label %61, label %68
61:
  %62 = load ptr, ptr %50, align 8
  %63 = ptrtoint ptr %62 to i64
  %64 = icmp ugt i64 %40, %63
  %65 = add i64 %58, %63
  %66 = icmp ugt i64 %65, %39
  %67 = and i1 %64, %66
  br i1 %67, label %72, label %68
68:
  %69 = load i64, ptr %47, align 8
  %70 = freeze i64 %69
  %71 = icmp eq i64 %70, 3
  br i1 %71, label %77, label %112
72:
  %73 = tail call ptr @kiln_message_1()
  %74 = load ptr, ptr @kiln_description, align 8
  %75 = load ptr, ptr %46, align 8
  %76 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %73, i64 noundef 512, ptr noundef nonnull @.str.21, ptr noundef %74, ptr noundef %75)
  br label %142
77:
  %78 = phi i64 [ %103, %102 ], [ 0, %68 ]
  %79 = icmp eq i64 %78, %43
  br i1 %79, label %112, label %80
80:
  %81 = getelementptr inbounds %struct.Argument, ptr %36, i64 %78
  %82 = getelementptr inbounds i8, ptr %81, i64 8
  %83 = load i64, ptr %82, align 8
  switch i64 %83, label %102 [
    i64 3, label %84
    i64 0, label %84
  ]
84:
  %85 = getelementptr inbounds %struct.Argument, ptr %36, i64 %78, i32 2
  %86 = load i64, ptr %85, align 8
  %87 = getelementptr inbounds i64, ptr %3, i64 %86
  %88 = load i64, ptr %87, align 8
  %89 = icmp sgt i64 %88, 0
  %90 = and i1 %59, %89
  br i1 %90, label %91, label %102
91:
  %92 = getelementptr inbounds ptr, ptr %1, i64 %78
  %93 = load ptr, ptr %92, align 8
  %94 = load ptr, ptr %50, align 8
  %95 = ptrtoint ptr %94 to i64
  %96 = ptrtoint ptr %93 to i64
  %97 = add i64 %88, %96
  %98 = icmp ugt i64 %97, %95
  %99 = add i64 %58, %95
  %100 = icmp ugt i64 %99, %96
  %101 = and i1 %98, %100
  br i1 %101, label %104, label %102
102:
  %103 = add nuw i64 %78, 1
  br label %77
104:
  %105 = icmp eq i64 %83, 0
  %106 = tail call ptr @kiln_message_1()
  %107 = load ptr, ptr @kiln_description, align 8
  %108 = load ptr, ptr %46, align 8
  %109 = select i1 %105, ptr @.str.23, ptr @.str.24
  %110 = load ptr, ptr %81, align 8
  %111 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %106, i64 noundef 512, ptr noundef nonnull @.str.22, ptr noundef %107, ptr noundef %108, ptr noundef nonnull %109, ptr noundef %110)
  br label %142
112:
  %113 = add nuw i64 %43, 1
  br label %42
114:
  %115 = sub i64 0, %39
  %116 = and i64 %115, 63
  %117 = getelementptr inbounds i8, ptr %34, i64 %116
  %118 = select i1 %35, ptr null, ptr %117
  %119 = icmp eq ptr %0, null
  br i1 %119, label %120, label %122
120:
  %121 = call fastcc i32 @compute(ptr noundef nonnull %6, ptr noundef null, ptr noundef %118, i64 noundef %15)
  br label %142
122:
  %123 = getelementptr inbounds i8, ptr %0, i64 16
  %124 = load atomic i64, ptr %123 acquire, align 8
  %125 = icmp eq i64 %124, 0
  %126 = inttoptr i64 %124 to ptr
  br i1 %125, label %127, label %138
127:
  call void @llvm.lifetime.start.p0(i64 32, ptr nonnull %8)
  %128 = getelementptr inbounds i8, ptr %0, i64 24
  %129 = load ptr, ptr %128, align 8
  store ptr %129, ptr %8, align 8
  %130 = getelementptr inbounds i8, ptr %8, i64 8
  store ptr %2, ptr %130, align 8
  %131 = getelementptr inbounds i8, ptr %8, i64 16
  store ptr %3, ptr %131, align 8
  %132 = getelementptr inbounds i8, ptr %8, i64 24
  %133 = load ptr, ptr %11, align 8
  store ptr %133, ptr %132, align 8
  %134 = call fastcc i32 @pack_into(ptr noundef nonnull %0, ptr noundef nonnull %8)
  %135 = icmp eq i32 %134, 0
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %8)
  br i1 %135, label %136, label %142
136:
  %137 = load ptr, ptr %123, align 8
  br label %138
138:
  %139 = phi ptr [ %137, %136 ], [ %126, %122 ]
  %140 = load i64, ptr %7, align 8
  %141 = call fastcc i32 @compute(ptr noundef nonnull %6, ptr noundef %139, ptr noundef %118, i64 noundef %140)
  br label %142
142:
  %143 = phi i32 [ %12, %5 ], [ 4, %27 ], [ %121, %120 ], [ %141, %138 ], [ %134, %127 ], [ 4, %104 ], [ 4, %72 ], [ %52, %49 ]
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %7)
  call void @llvm.lifetime.end.p0(i64 32, ptr nonnull %6)
  ret i32 %143
}
define internal fastcc i32 @compute(ptr nocapture noundef readonly %0, ptr noundef %1, ptr noundef %2, i64 noundef %3) unnamed_addr {
  %5 = alloca %struct.Context, align 8
  %6 = icmp eq ptr %2, null
  %7 = icmp sgt i64 %3, 0
  %8 = and i1 %6, %7
  br i1 %8, label %9, label %13
9:
  %10 = tail call ptr @kiln_borrow_scratch(i64 noundef %3)
  %11 = icmp eq ptr %10, null
  br i1 %11, label %12, label %13
12:
  tail call fastcc void @out_of_memory(i64 noundef %3)
  br label %46
13:
  %14 = phi ptr [ %10, %9 ], [ null, %4 ]
  call void @llvm.lifetime.start.p0(i64 72, ptr nonnull %5)
  %15 = getelementptr inbounds i8, ptr %0, i64 24
  %16 = load ptr, ptr %15, align 8
  %17 = load i32, ptr %16, align 8
  %18 = load ptr, ptr %0, align 8
  store ptr %18, ptr %5, align 8
  %19 = getelementptr inbounds i8, ptr %5, i64 8
  store ptr null, ptr %19, align 8
  %20 = getelementptr inbounds i8, ptr %5, i64 16
  %21 = getelementptr inbounds i8, ptr %0, i64 8
  %22 = load ptr, ptr %21, align 8
  store ptr %22, ptr %20, align 8
  %23 = getelementptr inbounds i8, ptr %5, i64 24
  store ptr null, ptr %23, align 8
  %24 = getelementptr inbounds i8, ptr %5, i64 32
  store ptr null, ptr %24, align 8
  %25 = icmp eq i32 %17, 0
  br i1 %25, label %28, label %26
26:
  %27 = sext i32 %17 to i64
  br label %30
28:
  %29 = load atomic i64, ptr @default_threads monotonic, align 8
  br label %30
30:
  %31 = phi i64 [ %27, %26 ], [ %29, %28 ]
  %32 = getelementptr inbounds i8, ptr %5, i64 40
  store i64 %31, ptr %32, align 8
  %33 = getelementptr inbounds i8, ptr %5, i64 48
  store i64 0, ptr %33, align 8
  %34 = getelementptr inbounds i8, ptr %5, i64 56
  store ptr @kiln_parallel_for, ptr %34, align 8
  %35 = getelementptr inbounds i8, ptr %5, i64 64
  store ptr %16, ptr %35, align 8
  %36 = icmp eq ptr %14, null
  br i1 %36, label %41, label %37
37:
  %38 = getelementptr inbounds i8, ptr %14, i64 16
  %39 = load ptr, ptr %38, align 8
  store ptr %39, ptr %23, align 8
  store ptr %1, ptr %24, align 8
  %40 = tail call i64 @kiln_enter_default_floats()
  call void @kiln_run(ptr noundef nonnull %5)
  call void @kiln_leave_default_floats(i64 noundef %40)
  call void @kiln_return_scratch(ptr noundef nonnull %14)
  br label %43
41:
  store ptr %2, ptr %23, align 8
  store ptr %1, ptr %24, align 8
  %42 = tail call i64 @kiln_enter_default_floats()
  call void @kiln_run(ptr noundef nonnull %5)
  call void @kiln_leave_default_floats(i64 noundef %42)
  br label %43
43:
  %44 = load i64, ptr %33, align 8
  %45 = call fastcc i32 @check_fault(i64 noundef %44)
  call void @llvm.lifetime.end.p0(i64 72, ptr nonnull %5)
  br label %46
46:
  %47 = phi i32 [ 8, %12 ], [ %45, %43 ]
  ret i32 %47
}
define internal fastcc i32 @pack_into(ptr nocapture noundef %0, ptr nocapture noundef readonly %1) unnamed_addr {
  %3 = alloca %struct.Context, align 8
  %4 = alloca %struct.Context, align 8
  %5 = alloca ptr, align 8
  call void @llvm.lifetime.start.p0(i64 72, ptr nonnull %4)
  %6 = getelementptr inbounds i8, ptr %1, i64 24
  %7 = load ptr, ptr %6, align 8
  %8 = load i32, ptr %7, align 8
  %9 = load ptr, ptr %1, align 8
  store ptr %9, ptr %4, align 8
  %10 = getelementptr inbounds i8, ptr %4, i64 8
  store ptr null, ptr %10, align 8
  %11 = getelementptr inbounds i8, ptr %4, i64 16
  %12 = getelementptr inbounds i8, ptr %1, i64 8
  %13 = load ptr, ptr %12, align 8
  store ptr %13, ptr %11, align 8
  %14 = getelementptr inbounds i8, ptr %4, i64 24
  store ptr null, ptr %14, align 8
  %15 = getelementptr inbounds i8, ptr %4, i64 32
  store ptr null, ptr %15, align 8
  %16 = icmp eq i32 %8, 0
  br i1 %16, label %19, label %17
17:
  %18 = sext i32 %8 to i64
  br label %21
19:
  %20 = load atomic i64, ptr @default_threads monotonic, align 8
  br label %21
21:
  %22 = phi i64 [ %18, %17 ], [ %20, %19 ]
  %23 = getelementptr inbounds i8, ptr %4, i64 40
  store i64 %22, ptr %23, align 8
  %24 = getelementptr inbounds i8, ptr %4, i64 48
  store i64 0, ptr %24, align 8
  %25 = getelementptr inbounds i8, ptr %4, i64 56
  store ptr @kiln_parallel_for, ptr %25, align 8
  %26 = getelementptr inbounds i8, ptr %4, i64 64
  store ptr %7, ptr %26, align 8
  %27 = call i64 @kiln_constant_bytes(ptr noundef nonnull %4)
  call void @llvm.lifetime.end.p0(i64 72, ptr nonnull %4)
  call void @llvm.lifetime.start.p0(i64 8, ptr nonnull %5)
  store ptr null, ptr %5, align 8
  %28 = call fastcc i32 @check_bytes(i64 noundef %27)
  %29 = icmp eq i32 %28, 0
  br i1 %29, label %30, label %67
30:
  %31 = call fastcc i32 @allocate(i64 noundef %27, ptr noundef nonnull %5)
  %32 = icmp eq i32 %31, 0
  br i1 %32, label %33, label %67
33:
  %34 = load ptr, ptr %5, align 8
  call void @llvm.lifetime.start.p0(i64 72, ptr nonnull %3)
  %35 = load ptr, ptr %6, align 8
  %36 = load i32, ptr %35, align 8
  %37 = load ptr, ptr %1, align 8
  store ptr %37, ptr %3, align 8
  %38 = getelementptr inbounds i8, ptr %3, i64 8
  store ptr null, ptr %38, align 8
  %39 = getelementptr inbounds i8, ptr %3, i64 16
  %40 = load ptr, ptr %12, align 8
  store ptr %40, ptr %39, align 8
  %41 = getelementptr inbounds i8, ptr %3, i64 24
  store ptr null, ptr %41, align 8
  %42 = getelementptr inbounds i8, ptr %3, i64 32
  store ptr null, ptr %42, align 8
  %43 = icmp eq i32 %36, 0
  br i1 %43, label %46, label %44
44:
  %45 = sext i32 %36 to i64
  br label %48
46:
  %47 = load atomic i64, ptr @default_threads monotonic, align 8
  br label %48
48:
  %49 = phi i64 [ %45, %44 ], [ %47, %46 ]
  %50 = getelementptr inbounds i8, ptr %3, i64 40
  store i64 %49, ptr %50, align 8
  %51 = getelementptr inbounds i8, ptr %3, i64 48
  store i64 0, ptr %51, align 8
  %52 = getelementptr inbounds i8, ptr %3, i64 56
  store ptr @kiln_parallel_for, ptr %52, align 8
  %53 = getelementptr inbounds i8, ptr %3, i64 64
  store ptr %35, ptr %53, align 8
  store ptr %34, ptr %42, align 8
  %54 = call i64 @kiln_enter_default_floats()
  call void @kiln_prepare(ptr noundef nonnull %3)
  call void @kiln_leave_default_floats(i64 noundef %54)
  %55 = load i64, ptr %51, align 8
  %56 = call fastcc range(i32 0, 6) i32 @check_fault(i64 noundef %55)
  call void @llvm.lifetime.end.p0(i64 72, ptr nonnull %3)
  %57 = icmp eq i32 %56, 0
  br i1 %57, label %58, label %65
58:
  %59 = getelementptr inbounds i8, ptr %0, i64 16
  %60 = ptrtoint ptr %34 to i64
  %61 = cmpxchg ptr %59, i64 0, i64 %60 release acquire, align 8
  %62 = extractvalue { i64, i1 } %61, 1
  br i1 %62, label %67, label %63
63:
  %64 = load ptr, ptr %5, align 8
  br label %65
65:
  %66 = phi ptr [ %64, %63 ], [ %34, %48 ]
  call void @free(ptr noundef %66)
  br label %67
67:
  %68 = phi i32 [ %31, %30 ], [ %28, %21 ], [ %56, %65 ], [ 0, %58 ]
  call void @llvm.lifetime.end.p0(i64 8, ptr nonnull %5)
  ret i32 %68
}
declare void @llvm.memset.p0.i64(ptr nocapture writeonly, i8, i64, i1 immarg)
declare i64 @kiln_feature_word(i64 noundef) local_unnamed_addr
declare i64 @strlen(ptr noundef) local_unnamed_addr
declare i64 @kiln_count_processors() local_unnamed_addr
declare { i64, i1 } @llvm.sadd.with.overflow.i64(i64, i64)
declare { i64, i1 } @llvm.ssub.with.overflow.i64(i64, i64)
declare { i64, i1 } @llvm.smul.with.overflow.i64(i64, i64)
define internal fastcc noundef i32 @check_extents(ptr nocapture noundef readonly %0) unnamed_addr {
  %2 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 40), align 8
  %3 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 48), align 8
  %4 = tail call i64 @llvm.smax.i64(i64 %2, i64 0)
  br label %5
5:
  %6 = phi i64 [ 0, %1 ], [ %20, %12 ]
  %7 = icmp eq i64 %6, %4
  br i1 %7, label %8, label %12
8:
  %9 = load i64, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 56), align 8
  %10 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 64), align 8
  %11 = tail call i64 @llvm.smax.i64(i64 %9, i64 0)
  br label %26
12:
  %13 = getelementptr inbounds %struct.Limit, ptr %3, i64 %6
  %14 = getelementptr inbounds i8, ptr %13, i64 8
  %15 = load i64, ptr %14, align 8
  %16 = getelementptr inbounds i64, ptr %0, i64 %15
  %17 = load i64, ptr %16, align 8
  %18 = add i64 %17, 9223372036854775807
  %19 = icmp ult i64 %18, -9223370937343148032
  %20 = add nuw i64 %6, 1
  br i1 %19, label %5, label %21
21:
  %22 = tail call ptr @kiln_message_1()
  %23 = load ptr, ptr @kiln_description, align 8
  %24 = load ptr, ptr %13, align 8
  %25 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %22, i64 noundef 512, ptr noundef nonnull @.str.15, ptr noundef %23, ptr noundef %24, i64 noundef 1099511627776)
  br label %71
26:
  %27 = phi i64 [ %70, %69 ], [ 0, %8 ]
  %28 = icmp eq i64 %27, %11
  br i1 %28, label %71, label %29
29:
  %30 = getelementptr inbounds %struct.Access, ptr %10, i64 %27
  %31 = getelementptr inbounds i8, ptr %30, i64 16
  %32 = load i64, ptr %31, align 8
  %33 = getelementptr inbounds i64, ptr %0, i64 %32
  %34 = load i64, ptr %33, align 8
  %35 = getelementptr inbounds i8, ptr %30, i64 24
  %36 = load i64, ptr %35, align 8
  %37 = getelementptr inbounds i64, ptr %0, i64 %36
  %38 = load i64, ptr %37, align 8
  %39 = getelementptr inbounds i8, ptr %30, i64 32
  %40 = load i64, ptr %39, align 8
  %41 = getelementptr inbounds i64, ptr %0, i64 %40
  %42 = load i64, ptr %41, align 8
  %43 = getelementptr inbounds i8, ptr %30, i64 8
  %44 = load i64, ptr %43, align 8
  %45 = getelementptr inbounds i64, ptr %0, i64 %44
  %46 = load i64, ptr %45, align 8
  %47 = icmp slt i64 %46, 1
  br i1 %47, label %69, label %48
48:
  %49 = icmp eq i64 %34, -9223372036854775808
  %50 = icmp eq i64 %38, -9223372036854775808
  %51 = select i1 %49, i1 true, i1 %50
  br i1 %51, label %52, label %57
52:
  %53 = tail call ptr @kiln_message_1()
  %54 = load ptr, ptr @kiln_description, align 8
  %55 = load ptr, ptr %30, align 8
  %56 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %53, i64 noundef 512, ptr noundef nonnull @.str.16, ptr noundef %54, ptr noundef %55)
  br label %71
57:
  %58 = icmp sgt i64 %34, -1
  %59 = icmp slt i64 %38, %42
  %60 = select i1 %58, i1 %59, i1 false
  br i1 %60, label %69, label %61
61:
  %62 = tail call ptr @kiln_message_1()
  %63 = load ptr, ptr @kiln_description, align 8
  %64 = load ptr, ptr %30, align 8
  %65 = icmp slt i64 %34, 0
  %66 = select i1 %65, i64 %34, i64 %38
  %67 = tail call i64 @llvm.smax.i64(i64 %42, i64 0)
  %68 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %62, i64 noundef 512, ptr noundef nonnull @.str.17, ptr noundef %63, ptr noundef %64, i64 noundef %66, i64 noundef %67)
  br label %71
69:
  %70 = add nuw i64 %27, 1
  br label %26
71:
  %72 = phi i32 [ 8, %21 ], [ 5, %52 ], [ 5, %61 ], [ 0, %26 ]
  ret i32 %72
}
define internal fastcc range(i32 0, 9) i32 @allocate(i64 noundef %0, ptr nocapture noundef writeonly %1) unnamed_addr {
  %3 = tail call ptr @kiln_allocate(i64 noundef %0)
  store ptr %3, ptr %1, align 8
  %4 = icmp eq ptr %3, null
  br i1 %4, label %5, label %6
5:
  tail call fastcc void @out_of_memory(i64 noundef %0)
  br label %6
6:
  %7 = phi i32 [ 8, %5 ], [ 0, %2 ]
  ret i32 %7
}
declare ptr @kiln_allocate(i64 noundef) local_unnamed_addr
define internal fastcc void @out_of_memory(i64 noundef %0) unnamed_addr {
  %2 = tail call ptr @kiln_message_1()
  %3 = load ptr, ptr @kiln_description, align 8
  %4 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %2, i64 noundef 512, ptr noundef nonnull @.str.18, ptr noundef %3, i64 noundef %0)
  ret void
}
declare ptr @memcpy(ptr noundef, ptr noundef, i64 noundef) local_unnamed_addr
define internal fastcc range(i32 0, 9) i32 @check_bytes(i64 noundef %0) unnamed_addr {
  %2 = icmp ult i64 %0, 72057594037927937
  br i1 %2, label %7, label %3
3:
  %4 = tail call ptr @kiln_message_1()
  %5 = load ptr, ptr @kiln_description, align 8
  %6 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %4, i64 noundef 512, ptr noundef nonnull @.str.2, ptr noundef %5, ptr noundef nonnull @.str.20)
  br label %7
7:
  %8 = phi i32 [ 8, %3 ], [ 0, %1 ]
  ret i32 %8
}
declare i64 @kiln_workspace_bytes(ptr noundef) local_unnamed_addr
declare void @kiln_parallel_for(ptr noundef, ptr noundef, i64 noundef)
declare i64 @kiln_constant_bytes(ptr noundef) local_unnamed_addr
declare void @kiln_prepare(ptr noundef) local_unnamed_addr
define internal fastcc range(i32 0, 6) i32 @check_fault(i64 noundef %0) unnamed_addr {
  %2 = icmp eq i64 %0, 0
  br i1 %2, label %11, label %3
3:
  %4 = tail call ptr @kiln_message_1()
  %5 = load ptr, ptr @kiln_description, align 8
  %6 = load ptr, ptr getelementptr inbounds (i8, ptr @kiln_description, i64 96), align 8
  %7 = getelementptr %struct.Tensor, ptr %6, i64 %0
  %8 = getelementptr i8, ptr %7, i64 -8
  %9 = load ptr, ptr %8, align 8
  %10 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef %4, i64 noundef 512, ptr noundef nonnull @.str.25, ptr noundef %5, ptr noundef %9)
  br label %11
11:
  %12 = phi i32 [ 5, %3 ], [ 0, %1 ]
  ret i32 %12
}
declare i64 @kiln_enter_default_floats() local_unnamed_addr
declare void @kiln_leave_default_floats(i64 noundef) local_unnamed_addr
declare ptr @kiln_borrow_scratch(i64 noundef) local_unnamed_addr
declare void @kiln_run(ptr noundef) local_unnamed_addr
declare void @kiln_return_scratch(ptr noundef) local_unnamed_addr
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)
declare i64 @llvm.abs.i64(i64, i1 immarg)
