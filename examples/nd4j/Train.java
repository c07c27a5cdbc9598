import java.util.ArrayList;
import java.util.List;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.ops.transforms.Transforms;

/** Trains a small network, and keeps each step's activations unless it is run with `mended`. */
public class Train {
    static final int STEPS = 200;
    static final List<INDArray> HISTORY = new ArrayList<>();

    static double step(INDArray first, INDArray second, boolean isMended) {
        INDArray hidden;
        double loss;
        try (INDArray inputs = Nd4j.rand(DataType.FLOAT, 32, 64);
             INDArray sums = inputs.mmul(first)) {
            hidden = Transforms.tanh(sums);
            try (INDArray error = hidden.mmul(second).subi(1.0);
                 INDArray gradient = hidden.transpose().mmul(error);
                 INDArray norm = error.norm2()) {
                second.subi(gradient.muli(0.0005));
                loss = norm.getDouble(0);
            }
        }
        if (isMended) {
            hidden.close();
        } else {
            HISTORY.add(hidden);
        }
        return loss;
    }

    public static void main(String[] arguments) {
        boolean isMended = arguments.length > 0 && arguments[0].equals("mended");
        try (INDArray first = Nd4j.rand(DataType.FLOAT, 64, 48).subi(0.5);
             INDArray second = Nd4j.zeros(DataType.FLOAT, 48, 10)) {
            double start = step(first, second, isMended);
            double end = start;
            for (int step = 1; step < STEPS; step++) {
                end = step(first, second, isMended);
            }
            System.out.println(end < start ? "the loss fell" : "the loss did not fall");
        }
    }
}
