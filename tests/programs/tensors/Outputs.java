import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.memory.MemoryWorkspace;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.DynamicCustomOp;
import org.nd4j.linalg.api.ops.Op;
import org.nd4j.linalg.api.ops.impl.broadcast.BroadcastMulOp;
import org.nd4j.linalg.api.ops.impl.reduce.floating.Mean;
import org.nd4j.linalg.api.ops.impl.reduce.longer.CountNonZero;
import org.nd4j.linalg.api.ops.impl.reduce.same.Sum;
import org.nd4j.linalg.api.ops.impl.reduce3.EuclideanDistance;
import org.nd4j.linalg.api.ops.impl.scalar.ScalarMultiplication;
import org.nd4j.linalg.api.ops.impl.scalar.comparison.ScalarGreaterThan;
import org.nd4j.linalg.api.ops.impl.summarystats.StandardDeviation;
import org.nd4j.linalg.api.ops.impl.transforms.bool.IsNaN;
import org.nd4j.linalg.api.ops.impl.transforms.floating.Sqrt;
import org.nd4j.linalg.api.ops.impl.transforms.pairwise.arithmetic.FModOp;
import org.nd4j.linalg.api.ops.impl.transforms.same.Abs;
import org.nd4j.linalg.api.ops.impl.transforms.strict.Sigmoid;
import org.nd4j.linalg.api.ops.random.impl.GaussianDistribution;
import org.nd4j.linalg.cpu.nativecpu.buffer.BaseCpuDataBuffer;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.indexing.NDArrayIndex;
import org.nd4j.linalg.ops.transforms.Transforms;

/** Keeps the output of an op of each family, and prints what ND4J itself says of them. */
public class Outputs {
    static final List<Object> KEPT = new ArrayList<>();

    static void keep(String op, INDArray array) {
        KEPT.add(array);
        String shape = Arrays.toString(array.shape()).replace(" ", "");
        System.out.printf("output 0x%x %s %s %s%n", handle(array), op, shape, array.dataType());
    }

    static void run(Op op) {
        keep(op.opName(), Nd4j.getExecutioner().exec(op));
    }

    static Object argument(Class<?> type, INDArray array) {
        if (type == INDArray.class)
            return array.dup();
        return type == Number.class ? (Object) 2 : type == int[].class ? new int[] {1} : null;
    }

    /** Calls each method of `owner` that takes arrays or numbers and gives an array of its own. */
    static void callAll(Class<?> owner, INDArray x, INDArray y) {
        for (Method method : owner.getMethods()) {
            Object[] arguments =
                Arrays.stream(method.getParameterTypes()).map(type -> argument(type, y)).toArray();
            if (method.getReturnType() != INDArray.class || Arrays.asList(arguments).contains(null)
                || method.getName().matches(
                    "(get|put|like|ulike|sparse|slice|permute|reshape|repmat|.*[iI]$).*"))
                continue;
            try {
                INDArray result = (INDArray) method.invoke(x, arguments);
                if (result.data() != x.data() && !result.isView()
                    && !Arrays.stream(arguments).anyMatch(it -> it == result)) {
                    KEPT.add(result);
                    System.out.printf("result 0x%x %s%n", handle(result), method.getName());
                }
            } catch (ReflectiveOperationException | RuntimeException refusal) {
                // It wants another shape or type.
            }
        }
    }

    static long handle(INDArray array) {
        return ((BaseCpuDataBuffer) array.data()).getOpaqueDataBuffer().address();
    }

    public static void main(String[] arguments) {
        INDArray x = Nd4j.rand(DataType.FLOAT, 6, 5), y = Nd4j.rand(DataType.FLOAT, 6, 5);
        INDArray row = Nd4j.rand(DataType.FLOAT, 5), wide = x.castTo(DataType.DOUBLE);
        KEPT.addAll(Arrays.asList(x, y, row, wide));
        run(new ScalarMultiplication(x, null, x.ulike(), 2));
        run(new ScalarGreaterThan(x, Nd4j.createUninitialized(DataType.BOOL, 6, 5), 0.5));
        run(new Sigmoid(wide, wide.ulike()));
        run(new Abs(x, x.ulike()));
        run(new Sqrt(x, x.ulike()));
        run(new IsNaN(x, Nd4j.createUninitialized(DataType.BOOL, 6, 5)));
        run(new FModOp(x, y, x.ulike()));
        run(new BroadcastMulOp(x, row, x.ulike(), 1));
        run(new Sum(x, 0));
        run(new Mean(x, 1));
        run(new CountNonZero(x, 0));
        run(new EuclideanDistance(x, y, 1));
        run(new StandardDeviation(x, true, 0));
        run(new GaussianDistribution(x.ulike(), 0, 1));
        keep("add", x.add(y));
        keep("concat", Nd4j.concat(0, x, y));
        keep("softmax", Transforms.softmax(x, true));
        keep("argmax", x.argMax(1));
        INDArray square = Nd4j.rand(DataType.FLOAT, 4, 4);
        keep("matrix_inverse",
             Nd4j.exec(DynamicCustomOp.builder("matrix_inverse").addInputs(square).build())[0]);
        for (INDArray part : Nd4j.exec(
                 DynamicCustomOp.builder("top_k").addInputs(x).addIntegerArguments(2).build())) {
            keep("top_k", part);
        }

        KEPT.add(square);
        callAll(Transforms.class, square, square);
        callAll(INDArray.class, square, square);

        INDArray table = Nd4j.rand(DataType.FLOAT, 1000, 100);
        KEPT.add(table.get(NDArrayIndex.point(999), NDArrayIndex.all())); // @view
        try (MemoryWorkspace space = Nd4j.getWorkspaceManager().getAndActivateWorkspace("step")) {
            x.add(y);
        }
        Nd4j.getWorkspaceManager().destroyAllWorkspacesForCurrentThread();
        for (int i = 0; i < 20; i++) {
            Nd4j.create(DataType.FLOAT, 1000); // @dropped
        }
        settle();
        System.out.println("counter " + Nd4j.getEnvironment().getDeviceCouner(0));
    }

    /** Lets ND4J free all that is dead, so that its counter stays as it is until the end. */
    static void settle() {
        for (int calm = 0; calm < 4;) {
            long before = Nd4j.getEnvironment().getDeviceCouner(0);
            System.gc();
            java.util.concurrent.locks.LockSupport.parkNanos(150_000_000);
            calm = before == Nd4j.getEnvironment().getDeviceCouner(0) ? calm + 1 : 0;
        }
    }
}
